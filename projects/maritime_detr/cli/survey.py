"""Turns a flight into contacts, each with a position and its error, as map files and a report.

A flight is any number of videos, photos and folders, or one live stream: an rtsp://, rtmp://,
udp:// or srt:// address, an SDP file, or device:NAME. A DJI .SRT beside a video is picked up.
"""

import argparse
import math
import warnings
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.defaults import LATENCY_S
from ..core.errors import InputError
from ..core.memory import reuse_freed_memory
from .shared import options, running, serving

if TYPE_CHECKING:
    from ..survey.run import Result

_ERRORS = {"gps": "gps_m", "height": "height_m", "heading": "yaw_deg", "pitch": "tilt_deg"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=options.MODEL_HELP)
    parser.add_argument("flight", nargs="+")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--resume", action="store_true", help="go on with the survey in DIR")
    parser.add_argument(
        "--every-frame",
        action="store_true",
        help="search all of a video's frames; default: those that motion and candidates call for",
    )
    parser.add_argument(
        "--people",
        nargs="+",
        metavar="CLASS",
        help="the classes of people; default: the model's card says",
    )
    parser.add_argument(
        "--search-area", type=Path, metavar="FILE", help="a polygon in GeoJSON, KML, KMZ or GPX"
    )
    serving.add_cot(parser)
    parser.add_argument("--serve", action="store_true", help="show the review page meanwhile")
    serving.add_page(parser)
    running.add_footage(parser)
    running.add_detector(parser)
    add = parser.add_argument_group("telemetry").add_argument
    add(
        "--telemetry",
        action="append",
        metavar="FILE",
        help="a CSV log or .tlog (repeat it for several), DJI subtitles or SeaDronesSee's labels; "
        "for a stream, the udp://HOST:PORT that MAVLink is sent to",
    )
    add(
        "--latency",
        type=options.rate,
        metavar="S",
        help=f"of a live picture, from the camera to here; default: {LATENCY_S:g}",
    )
    add("--aircraft", type=options.count, metavar="ID", help="where MAVLink tells of several")
    for device in "--gimbal", "--camera":
        add(device, type=options.count, metavar="N", help="where MAVLink tells of several")
    add("--columns", nargs="+", metavar="NAME=HEADER", help="for a log with other headers")
    number: dict[str, Any] = {"type": options.signed}
    add("--log-offset", **number, metavar="S", help="the telemetry's time less the footage's")
    add("--timezone", metavar="ZONE", help="of clocks that state none: Europe/Berlin, or UTC-5")
    add("--gps-order", choices=["lat,lon", "lon,lat"], help="where subtitles do not show it")
    add("--fps", type=options.positive, help="the photos are consecutive frames, so many a second")
    add(
        "--mount",
        choices=["gimbal", "airframe"],
        default="gimbal",
        help="airframe is a fixed camera, whose --pitch and --heading are from the nose",
    )
    add("--fov", **number, metavar="DEG", help="the unzoomed field of view along the longer side")
    add("--pitch", **number, metavar="DEG", help="if the telemetry has none; -90 is straight down")
    add("--heading", **number, metavar="DEG", help="the camera's, if the telemetry has none")
    add("--height", **number, metavar="M", help="above take-off, if the telemetry has none")
    add("--takeoff-height", **number, metavar="M", help="above the water; default: 0 to 30")
    for name, field in _ERRORS.items():
        unit = field.rpartition("_")[2].upper()
        add(
            f"--{name}-error",
            dest=field,
            type=options.rate,
            metavar=unit,
            help="its standard deviation",
        )


def _columns(pairs: list[str] | None) -> dict[str, str] | None:
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"--columns takes NAME=HEADER, such as latitude=Lat, not {pair!r}")
    return dict(pair.split("=", 1) for pair in pairs) if pairs else None


def _summary(result: "Result") -> str:
    counts = Counter(contact.label for members in result.groups for contact in members)
    text = f"Contacts: {', '.join(f'{count} {label}' for label, count in counts.items()) or 'none'}"
    if again := counts.total() - len(result.groups):
        text += f", of which {again} may be an earlier one again"
    if apart := sum(bool(contact.set_apart) for members in result.groups for contact in members):
        text += f" ({apart} set apart)"
    if not result.finished:
        return f"{text}, so far. The survey is not finished; go on with --resume."
    return text + (", but part of the flight was NOT SEARCHED." if result.losses else ".")


def _conclude(result: "Result", out: Path) -> None:
    report = out / "report.html"
    if (chance := result.search.get("mean_probability")) is not None:
        where = "search area" if result.search["search_area_m2"] else "water searched"
        print(f"The mean chance of detection over the {where} is {math.floor(100 * chance)}%.")
    print(_summary(result) + f" The report is {report}" * (report.exists() and not result.failure))


def run(args: argparse.Namespace) -> None:
    if not args.serve and {args.host, args.port, args.tiles, args.no_browser} != {None}:
        raise InputError("--host, --port, --tiles and --no-browser need --serve")
    from ..survey import Errors, Flight, Setup
    from ..survey.run import hand_over, run_survey

    given = {field: getattr(args, field) for field in _ERRORS.values()}
    errors = Errors(**{field: value for field, value in given.items() if value is not None})
    camera = args.fov, args.pitch, args.heading, args.height, args.takeoff_height
    setup = Setup(*camera, errors, args.mount)
    timing = args.log_offset, args.fps, args.gps_order, args.reconnect
    reading = _columns(args.columns), args.timezone, args.latency
    ids = args.aircraft, args.gimbal, args.camera
    flight = Flight(args.flight, args.telemetry, *timing, *reading, *ids)
    if args.every_frame and not any(source.kind == "video" for source in flight.sources):
        raise InputError("--every-frame is for video files, and this flight has none")
    area, cot = hand_over(args.search_area, args.cot)
    options.import_modules(args)
    router = running.open_router([args.model], partial(running.open_detector, args), args.imagery)
    reuse_freed_memory()
    warnings.filterwarnings("ignore", "saturated")  # the survey notes it
    with ExitStack() as stack:
        watchers = []
        if args.serve:
            from ..review.archive import Archive
            from ..review.watch import Watch

            watchers.append(watch := Watch(flight.live))
            archive = Archive(args.out, newest=watch.found)
            stack.enter_context(serving.page(args, archive, watch))
        rest = args.resume, args.people, area, cot, watchers, args.every_frame
        result = run_survey(router, flight, args.out, setup, args.max_frames, None, *rest)
        _conclude(result, args.out)
        if args.serve and not watch.interrupted:  # someone may be in the middle of the queue
            serving.stay(archive, cot)
    if result.failure:
        raise result.failure
    running.finish(result.losses, result.interrupted)
