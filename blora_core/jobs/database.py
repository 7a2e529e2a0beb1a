"""The tables of unfinished work, in SQLite. They hold no finished work, so a damaged file is replaced."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from filelock import FileLock

from ..errors import InputError, one_line
from ..store.config import Config

_Result = TypeVar("_Result")
log = logging.getLogger(__name__)
_tables = sa.MetaData()

jobs = sa.Table(
    "blora_jobs",
    _tables,
    sa.Column("owner", sa.String, primary_key=True),
    sa.Column("key", sa.String, primary_key=True),  # The file that it makes.
    sa.Column("model", sa.String),
    sa.Column("task", sa.String),
    sa.Column("on_device", sa.Boolean),
    sa.Column("preparatory", sa.Boolean),
    sa.Column("needs", sa.JSON),
    sa.Column("awaits", sa.JSON),  # Those of its needs that other jobs are still making.
    sa.Column("status", sa.String),  # waiting, queued, running or failed
    sa.Column("lane", sa.Integer),
    sa.Column("asked", sa.Double),
    sa.Column("checked", sa.Boolean, default=False),
    sa.Column("worker", sa.String, index=True),  # The scheduler whose worker has it.
    sa.Column("holding", sa.Boolean, default=False),  # Whether it is the one that its worker is busy with.
    sa.Column("progress", sa.String),
    sa.Column("furthest", sa.Integer, default=0),
    sa.Column("deaths", sa.Integer, default=0),  # Of workers that held it, since it last got further.
    sa.Column("problem", sa.String, default=""),
    sa.Index("blora_queue", "model", "status", "on_device", "lane", "asked"),
    sa.Index("blora_unchecked", "status", "checked"),
)
wants = sa.Table(
    "blora_wants",
    _tables,
    sa.Column("owner", sa.String, primary_key=True),
    sa.Column("request", sa.String, primary_key=True),
    sa.Column("key", sa.String, primary_key=True),
    sa.Column("urgency", sa.Integer),
)


class DatabaseDownError(InputError):
    """Nothing is lost, and the same call may work in a moment."""


class Database:
    def __init__(self, config: Config) -> None:
        self._state, self._file = config.state, config.state / "jobs.sqlite"
        self._opened: int | None = None  # The inode of the file that the connections are to.
        url = sa.URL.create("sqlite", database=str(self._file))
        self.engine = sa.create_engine(url, connect_args={"timeout": 5}, max_overflow=-1)
        sa.event.listen(self.engine, "connect", lambda sqlite, _: sqlite.execute("PRAGMA synchronous=NORMAL"))
        self.read(lambda _: None)

    def read(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        try:
            try:
                return self._run(work)
            except sa.exc.DBAPIError as error:
                if not _is_damage(error):
                    raise
                self._set_aside(self._file)
                return self._run(work)
        except (sa.exc.SQLAlchemyError, OSError) as error:
            log.debug("The job database failed", exc_info=True)
            raise DatabaseDownError(
                "The job database is not answering: its disk may be full. Finished work is safe."
            ) from error

    def write(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        """One transaction, alone among writers."""

        def alone(connection: sa.Connection) -> _Result:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return work(connection)

        return self.read(alone)

    def _run(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        if self._opened is None or self._opened != self._inode():
            self._open()
        with self.engine.begin() as connection:
            return work(connection)

    def _inode(self) -> int | None:
        with suppress(FileNotFoundError):
            return self._file.stat().st_ino
        return None

    def _open(self) -> None:
        self._state.mkdir(parents=True, exist_ok=True)
        with FileLock(self._state / "setup.lock"):  # Two first runs would race to create the tables.
            self.engine.dispose()
            try:
                with self.engine.begin() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # Pages then read while the scheduler writes.
                    _tables.create_all(connection)
            finally:
                self._opened = self._inode()

    def _set_aside(self, file: Path) -> None:
        with FileLock(self._state / "setup.lock"):
            self.engine.dispose()
            if self._opened == self._inode():  # Or else another process has replaced it already.
                log.warning("The job database was damaged, and starts afresh. Unfinished work shows as stopped.")
                file.replace(file.with_suffix(".damaged"))
                for suffix in ("-wal", "-shm"):
                    Path(f"{file}{suffix}").unlink(missing_ok=True)
            self._opened = None


def _is_damage(error: sa.exc.DBAPIError) -> bool:
    code = getattr(error.orig, "sqlite_errorcode", 0)
    cut_short = code == sqlite3.SQLITE_IOERR_SHORT_READ or "no such table" in one_line(error)
    return cut_short or code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
