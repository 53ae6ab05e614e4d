"""Turns a flight into contacts, each with a position and its error, as map files and a report.

FLIGHT is a video (a DJI .SRT beside it is picked up), a folder of photos, or an rtsp:// address.
"""

import argparse
import signal
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from ..core.memory import reuse_freed_memory
from .shared import options, running

_ERRORS = {"gps": "gps_m", "height": "height_m", "heading": "yaw_deg", "pitch": "tilt_deg"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a checkpoint or an export")
    parser.add_argument("flight")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    running.add_footage(parser)
    running.add_detector(parser)
    add = parser.add_argument_group("telemetry").add_argument
    add("--telemetry", metavar="FILE", help="DJI subtitles, a CSV log or SeaDronesSee's labels")
    number: dict[str, Any] = {"type": options.signed}
    add("--log-offset", **number, metavar="S", help="the log's time less the footage's")
    add("--gps-order", choices=["lat,lon", "lon,lat"], help="where subtitles do not show it")
    add("--fps", type=options.positive, help="the photos are consecutive frames, so many a second")
    add("--fov", **number, metavar="DEG", help="the field of view along the longer side")
    add("--pitch", **number, metavar="DEG", help="if the telemetry has none; -90 is straight down")
    add("--heading", **number, metavar="DEG", help="the camera's, if the telemetry has none")
    add("--height", **number, metavar="M", help="above take-off, if the telemetry has none")
    add("--takeoff-height", **number, default=0, metavar="M", help="above the water; default: 0")
    for name, field in _ERRORS.items():
        unit = field.rpartition("_")[2].upper()
        add(
            f"--{name}-error",
            dest=field,
            type=options.rate,
            metavar=unit,
            help="its standard deviation",
        )


def run(args: argparse.Namespace) -> None:
    from ..survey import Errors, Flight, Setup, survey

    given = {field: getattr(args, field) for field in _ERRORS.values()}
    errors = Errors(**{field: value for field, value in given.items() if value is not None})
    setup = Setup(args.fov, args.pitch, args.heading, args.height, args.takeoff_height, errors)
    timing = args.log_offset, args.fps, args.gps_order, args.reconnect
    flight = Flight(args.flight, args.telemetry, *timing)
    options.import_modules(args)
    detector = running.open_detector(args, args.model)
    reuse_freed_memory()
    warnings.filterwarnings("ignore", "saturated")  # the survey notes it
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C
    try:
        contacts = survey(detector, flight, args.out, setup, args.max_frames, _tell)
    finally:
        signal.signal(signal.SIGTERM, previous)
    if (args.out / "report.html").exists():
        counts = Counter((contact.best.label, contact.confirmed) for contact in contacts)
        found = (
            f"{n} {label}{' (unconfirmed)' * (not sure)}" for (label, sure), n in counts.items()
        )
        print(f"Contacts: {', '.join(found) or 'none'}. The report is {args.out / 'report.html'}")
    running.fail_if_skipped(flight.skipped)


def _tell(text: str) -> None:
    print(text, flush=True)
