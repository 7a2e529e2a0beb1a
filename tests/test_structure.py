"""The layers in docs/architecture.md."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from .support import ROOT

# What each folder may import, besides itself.
BOTTOM = {"blora_core.errors", "blora_core.installation", "blora_core.values", "blora_core.downloads"}
FACADE = BOTTOM | {"blora_core.store", "blora_core.jobs", "blora_core.studio"}
PAGE = FACADE | {"blora_core.studies"}
MAY_USE = {
    "blora_core/values": BOTTOM,
    "blora_core/engine": BOTTOM,
    "blora_core/finish": BOTTOM,
    "blora_core/store": BOTTOM | {"blora_core.finish"},
    "blora_core/jobs": BOTTOM | {"blora_core.engine", "blora_core.finish", "blora_core.store"},
    "blora_core/studies": FACADE,
    "blora_core/scripting": PAGE | {"blora_core.engine"},
    "blora_core/cli": PAGE | {"blora_core.engine", "blora_core.scripting"},
    "ui/runtime": PAGE,
    "ui/parts": PAGE | {"ui.runtime"},
    "ui/tabs": PAGE | {"ui.runtime", "ui.parts"},
}


def imported_by(*modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    return set(done.stdout.split())


def imports_in(folder):
    """Every import statement's module, also those inside functions. A relative one is resolved."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = ".".join(path.relative_to(ROOT).parent.parts)
                yield resolve_name("." * node.level + (node.module or ""), package)


def modules_in(folder):
    return [f"{folder.replace('/', '.')}.{path.stem}" for path in (ROOT / folder).glob("[a-z]*.py")]


@pytest.mark.parametrize("folder", MAY_USE)
def test_each_folder_imports_only_the_layers_below_it(folder):
    package = folder.replace("/", ".")
    used = {".".join(name.split(".")[:2]) for name in imports_in(folder)}

    assert {name for name in used if name.startswith(("blora_", "ui."))} <= MAY_USE[folder] | {package}


def test_the_architecture_pages_table_is_the_folder_listing():
    listed = re.findall(r"(?m)^\| `((?:blora_core|ui)/[\w./]+)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    present = [path for package in ("blora_core", "ui") for path in (ROOT / package).glob("[a-z]*")]

    assert {ROOT / name for name in listed} == set(present)
    assert {path for path in present if (path / "__init__.py").exists()} == {ROOT / folder for folder in MAY_USE}


@pytest.mark.parametrize(
    ("modules", "forbidden"),
    [
        (["ui.server", "blora_core.cli.processes"], {"torch"}),
        ([name for folder in ("values", "finish", "store") for name in modules_in(f"blora_core/{folder}")], {"torch"}),
        (["blora_core.cli", "blora_core.cli.convert"], {"torch", "gradio", "sqlalchemy", "cv2", "ml_dtypes"}),
        (["benchmarks.speed", "tests.conftest"], {"gradio", "sqlalchemy", "playwright"}),
    ],
)
def test_each_entrance_loads_only_what_it_needs(modules, forbidden):
    assert not imported_by(*modules) & forbidden


def test_the_core_never_imports_gradio_or_the_page():
    assert not {name.partition(".")[0] for name in imports_in("blora_core")} & {"gradio", "ui", "blora_ui"}


def test_the_page_imports_itself_relatively():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "ui").rglob("*.py"))

    assert not [source for source in sources if re.search(r"(?m)^\s*(from|import) ui\b", source)]
