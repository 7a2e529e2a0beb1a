"""The import rules in docs/architecture.md."""

import ast
import subprocess
import sys

import pytest

from .support import ROOT

ENGINE_MAY_USE = {"adapter", "base", "blocks", "picture", "recipe", "settings", "value"}


def imported_by(*modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True
        ).stdout.split()
    )


def imports_in(folder):
    """Every import statement's module, also those inside functions. A relative one keeps its dots."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield "." * node.level + (node.module or "")


@pytest.mark.parametrize(
    ("modules", "forbidden"),
    [
        (["ui.server", "blora_core.cli.processes"], {"torch"}),
        (["blora_core.cli", "blora_core.cli.convert"], {"torch", "gradio", "dbos", "ml_dtypes"}),
        (["benchmarks.speed", "tests.conftest"], {"gradio", "dbos", "sqlalchemy", "playwright"}),
    ],
)
def test_each_entrance_loads_only_what_it_needs(modules, forbidden):
    assert not imported_by(*modules) & forbidden


def test_the_core_never_imports_gradio_or_the_page():
    assert not {name.partition(".")[0] for name in imports_in("blora_core")} & {"gradio", "ui", "blora_ui"}


def test_the_engine_knows_nothing_of_people_jobs_or_libraries():
    assert {name[2:] for name in imports_in("blora_core/engine") if name.startswith("..")} <= ENGINE_MAY_USE


def test_the_page_imports_itself_relatively_and_never_the_engine():
    assert not [name for name in imports_in("ui") if name.startswith(("ui", "blora_core.engine", "blora_core.runner"))]
