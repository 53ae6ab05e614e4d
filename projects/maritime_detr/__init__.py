"""MSO-DETR, SR-DETR and RT-DETR for MMDetection.

Importing this package loads neither torch nor any OpenMMLab package. It only arranges for the
remedies in `compat` to be applied when those are imported.
"""

import importlib
import sys
from typing import Any

from .compat import install as _install
from .core.configs import config_path
from .core.errors import InputError

__version__ = "0.1.0"
__all__ = ["Detections", "Detector", "InputError", "__version__", "config_path"]

_LAZY = {"Detector": "maritime_detr.detector", "Detections": "maritime_detr.core.detections"}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if __name__ == "maritime_detr":
    _install()
else:
    from .compat.alias import alias_package

    alias_package(sys.modules[__name__])
