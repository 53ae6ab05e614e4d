"""From a flight to contacts on a map. It needs no torch."""

from .fix import Fix
from .flight import Flight
from .locate import locate
from .outputs.stored import read_survey
from .position import Position
from .run import survey
from .setup import Errors, Setup
from .telemetry import read_telemetry

__all__ = [
    "Errors",
    "Fix",
    "Flight",
    "Position",
    "Setup",
    "locate",
    "read_survey",
    "read_telemetry",
    "survey",
]
