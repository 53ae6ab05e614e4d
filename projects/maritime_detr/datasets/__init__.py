"""The data set classes and their transforms. Importing this registers them."""

from .augment import RandomHSVGain, RandomScaleShift
from .crop_dataset import CropDataset
from .dataset import DroneDataset
from .pack import PackFrame
from .paste import PasteObjects
from .stretch import LoadStretched, Stretch

__all__ = [
    "CropDataset",
    "DroneDataset",
    "LoadStretched",
    "PackFrame",
    "PasteObjects",
    "RandomHSVGain",
    "RandomScaleShift",
    "Stretch",
]
