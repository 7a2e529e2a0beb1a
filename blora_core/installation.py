"""Where the bundled files are."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

_ROOT = Path(__file__).parent.parent


def bundled(name: str) -> Path:
    """The folder `assets` or `ui`. A wheel installs them with a prefix, to stay clear of other packages."""
    installed = _ROOT / f"blora_{name}"
    return installed if installed.is_dir() else _ROOT / name


def import_ui(module: str) -> ModuleType:
    """A module of the page, found by its folder: the package's name and place differ with the kind of install."""
    spec = spec_from_file_location("blora_ui", bundled("ui") / "__init__.py")
    assert spec
    sys.modules.setdefault(spec.name, module_from_spec(spec))
    return import_module(f"{spec.name}.{module}")
