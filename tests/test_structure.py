"""The layers in docs/architecture.md."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from blora_core.values.methods import METHODS
from blora_core.values.training import TRAINING_METHODS

from .support import ROOT

# What each folder may import, besides itself.
BOTTOM = {"blora_core.errors", "blora_core.installation", "blora_core.values", "blora_core.downloads"}
REQUESTS = BOTTOM | {"blora_core.store", "blora_core.requests"}
CORE = REQUESTS | {"blora_core.jobs", "blora_core.studio", "blora_core.studies"}
PAGE = CORE - {"blora_core.store", "blora_core.jobs"}
MAY_USE = {
    "blora_core/values": BOTTOM,
    "blora_core/engine": BOTTOM,
    "blora_core/finish": BOTTOM,
    "blora_core/store": BOTTOM,
    "blora_core/requests": REQUESTS,
    "blora_core/jobs": REQUESTS | {"blora_core.engine", "blora_core.finish"},
    "blora_core/studio": REQUESTS | {"blora_core.jobs"},
    "blora_core/studies": CORE,
    "blora_core/scripting": CORE | {"blora_core.engine"},
    "blora_core/cli": CORE | {"blora_core.engine", "blora_core.scripting"},
    "ui/runtime": PAGE,
    "ui/parts": PAGE | {"ui.runtime"},
    "ui/tabs": PAGE | {"ui.runtime", "ui.parts"},
}
TREES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for package in ("blora_core", "ui")
    for path in (ROOT / package).rglob("*.py")
}
TEMPLATES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "ui/templates").iterdir()}


def files_with(is_wanted):
    return {file for file, tree in TREES.items() if any(map(is_wanted, ast.walk(tree)))}


def imported_by(*modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    return set(done.stdout.split())


def imports_of(file):
    """Every import statement's module, also those inside functions. A relative one is resolved."""
    for node in ast.walk(TREES[file]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield resolve_name("." * node.level + (node.module or ""), file.rpartition("/")[0].replace("/", "."))


def imports_in(folder):
    return {name for file in TREES if file.startswith(f"{folder}/") for name in imports_of(file)}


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
        (
            [
                name
                for folder in ("values", "finish", "store", "requests")
                for name in modules_in(f"blora_core/{folder}")
            ],
            {"torch"},
        ),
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


def test_no_modules_import_each_other_in_a_circle():
    graph = {file.removesuffix(".py").replace("/", "."): set(imports_of(file)) for file in TREES}

    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()


def test_a_methods_name_is_spelled_only_in_its_own_object():
    names = METHODS.keys() | TRAINING_METHODS.keys()

    def is_a_name(node):
        return isinstance(node, ast.Constant) and node.value in names - {
            "controlnet"
        }  # Also an auxiliary model's role.

    def compares_a_name(node):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        return any(getattr(side, "attr", "") == "method" for side in sides) and "controlnet" in ast.unparse(node)

    assert files_with(is_a_name) == {"blora_core/values/methods.py", "blora_core/values/training.py"}
    assert not files_with(compares_a_name)
    assert not [file for file, text in TEMPLATES.items() if any(f'"{name}"' in text for name in names)]


def test_only_the_models_spec_asks_its_profile_for_the_finish():
    assert files_with(
        lambda node: isinstance(node, ast.Attribute) and ast.unparse(node).endswith("profile.finish")
    ) == {"blora_core/values/model_spec.py"}
    assert not [file for file, text in TEMPLATES.items() if "profile.finish" in text]


def test_nothing_but_resolve_builds_a_recipe():
    builds = re.compile(r"Recipe(\.model_\w+)?|(.*\.)?recipe\.(but|overridden|model_copy)|.*\.with_alpha")

    builders = files_with(lambda node: isinstance(node, ast.Call) and builds.fullmatch(ast.unparse(node.func)))

    # The doctor times the engine alone, with no library for a request to name anything in.
    assert builders == {"blora_core/requests/resolve.py", "blora_core/engine/checkup.py"}


def test_the_page_reaches_the_store_and_the_jobs_only_through_the_facade():
    inner = files_with(lambda node: getattr(node, "attr", "") in ("library", "jobs", "intake", "plan", "workshop"))
    modules = {name for name in imports_in("ui") if name.startswith("blora_core.")}

    assert not {file for file in inner if file.startswith("ui/")}
    assert not {
        name for name in modules if name.startswith(("blora_core.store", "blora_core.jobs", "blora_core.studio."))
    }
    assert {name for name in modules if name.startswith("blora_core.requests")} <= {"blora_core.requests.request"}


@pytest.mark.parametrize("kind", ["ray_actor", "zerogpu"])
def test_only_the_command_that_chooses_a_kind_of_worker_knows_of_it(kind):
    knowing = {file for file in TREES if f"blora_core.jobs.workers.{kind}" in imports_of(file)}

    assert knowing == {"blora_core/cli/processes.py"}
