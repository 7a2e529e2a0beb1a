"""The error that a user's mistake raises."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Something that the user can mend. The message is one line that names the cause."""


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:400] or type(error).__name__


@contextmanager
def failing_as(problem: str, unless: Callable[[Exception], bool] = lambda _: False) -> Iterator[None]:
    """For work across libraries that each raise their own types, such as a download: any error names its cause."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or unless(error):
            raise
        raise InputError(f"{problem}: {one_line(error)}") from error
