"""Makes `projects.maritime_detr` the same modules as `maritime_detr`.

MMDetection's own projects are imported by that longer name. Loading a second copy under it would
register every component twice.
"""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_NAME = "maritime_detr"


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, alias: str) -> None:
        self.alias = alias

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname.startswith(f"{self.alias}.") else None

    def exec_module(self, module: ModuleType) -> None:
        real_name = _NAME + module.__name__.removeprefix(self.alias)
        sys.modules[module.__name__] = importlib.import_module(real_name)


def alias_package(copy: ModuleType) -> None:
    """Replaces `copy`, the package as it is being imported under another name, by the real one."""
    if importlib.util.find_spec(_NAME) is None:  # a checkout that was never installed
        spec = importlib.util.spec_from_file_location(_NAME, copy.__file__)
        assert spec is not None and spec.loader is not None
        sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_NAME])
    for name in [name for name in sys.modules if name.startswith(f"{copy.__name__}.")]:
        del sys.modules[name]
    sys.modules[copy.__name__] = importlib.import_module(_NAME)
    sys.meta_path.insert(0, _Alias(copy.__name__))
