"""The data set class and the papers' transforms. Importing this registers them."""

from .augment import RandomHSVGain, RandomScaleShift
from .dataset import DroneDataset
from .stretch import LoadStretched, Stretch

__all__ = ["DroneDataset", "LoadStretched", "RandomHSVGain", "RandomScaleShift", "Stretch"]
