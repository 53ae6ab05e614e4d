"""Lets `mmdet::` bases resolve without `pkg_resources`, which setuptools no longer ships."""

import importlib.util
from typing import Any


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _installed_path(package: str) -> str:
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError(f"the package {package} is not installed")
    return spec.submodule_search_locations[0]


def mend_lookups(module: Any) -> None:
    """Replaces the two package look-ups in the MMEngine module that defines or imported them."""
    module.is_installed = _is_installed
    module.get_installed_path = _installed_path
