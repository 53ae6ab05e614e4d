"""From a flight to contacts on a map. It needs no torch."""

from .camera import Errors
from .fix import Fix
from .flight import Flight
from .position import Position, Setup, locate
from .run import Survey, survey
from .telemetry import read_telemetry

__all__ = [
    "Errors",
    "Fix",
    "Flight",
    "Position",
    "Setup",
    "Survey",
    "locate",
    "read_telemetry",
    "survey",
]
