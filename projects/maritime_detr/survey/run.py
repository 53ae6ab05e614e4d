"""Takes a flight through the frame loop, into a survey and its folder."""

import hashlib
import os
import uuid
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.detections import Detections
from ..core.errors import InputError, some_of
from ..core.events import Loss, Notice
from ..core.files import fingerprint, sole_use
from ..core.sockets import Endpoint
from ..inference.console import Progress, StreamSummaries, Warnings, count_frames, say
from ..inference.loop import Outcome, Searched, Sink, run
from ..inference.routing import Router, Spare
from ..media.feed import feed
from ..media.frame import Decoded, Finished, Frame
from .algorithm import Found, Survey
from .area import SearchArea, read_area
from .chooser import Chooser
from .contacts import Contact
from .flight import Flight, Name
from .freeze import FROZEN, Freeze
from .observer import Observer, crop
from .outputs.board import live_board
from .outputs.cot_sender import CotSender, cot_endpoints
from .outputs.folder import Cut, Folder
from .outputs.record import Done
from .outputs.rows import describe
from .resume import Bookmark, continues
from .searcher import Searcher
from .setup import Setup
from .sortie import Sortie
from .verdicts import Journal

_MOST_DETECTIONS = 5000  # of one frame; pairing them takes their number squared

Detect = Callable[[np.ndarray], Detections]


class Result(NamedTuple):
    """How a survey ended.

    Attributes:
        groups: The contacts, grouped where they are possibly one, and the likeliest people first.
        finished: It reached the end of the flight.
        failure: Why its files are not whole.
        search: The figures of the search record.
    """

    groups: list[list[Contact]]
    losses: list[Loss]
    finished: bool
    interrupted: bool
    failure: OSError | None
    search: dict[str, Any]


class _Surveyor(Sink):
    """Gives the survey each frame with its telemetry, and passes on what comes of it."""

    def __init__(self, sortie: Sortie, survey: Survey, bookmark: Bookmark) -> None:
        self._sortie, self._survey, self._bookmark = sortie, survey, bookmark
        self._observe, self._freeze, self._told = Observer(survey.errors), Freeze(), set[str]()

    def take(self, event: object) -> Iterator[object]:
        yield from self._sortie.news()
        if isinstance(event, Finished | Outcome):
            yield from self._freeze.end()
        if isinstance(event, Finished):
            yield Done(str(event.source))
        if not isinstance(event, Searched):
            return
        frame, (moment, fix, found, people, models, recall, _) = event
        if len(found) > _MOST_DETECTIONS:
            found = found[np.argsort(-found.scores)[:_MOST_DETECTIONS]]
            limit = f"only the {_MOST_DETECTIONS:,} most confident detections of a frame are kept"
            yield Notice(f"{limit}, and {frame.source} had more; raise --score-thr", "crowded")
        for option in sorted(self._sortie.unused - self._told):
            self._told.add(option)
            yield Notice(f"{option} is not used where the telemetry has its own")
        if frame.source.moves:
            yield from self._freeze.take(frame, fix)
            if fix and self._freeze.loss:
                frame, fix = replace(frame, damaged=True), fix._replace(problem=FROZEN)
            moment = moment._replace(reel=self._bookmark.reel(frame.source))
        look = self._observe(frame, moment, found, fix)
        look = look._replace(people=people, models=models, recall=recall)
        if not self._bookmark.has(frame.source, frame.number):
            yield from self._survey.add(look, lambda row: crop(frame.image, look.found.xyxy[row]))


class _Announcer(Sink):
    """Tells each new contact at once."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell

    def take(self, event: object) -> None:
        if isinstance(event, Found):
            self._tell(describe(event.contact))


def _router(detect: Detect, other: Detect | None, imagery: str | None) -> Router:
    """Names the models that were given from Python by their files."""
    first, second = (Path(getattr(each, "path", "model")).name for each in (detect, other))
    spare = (
        Spare(f"the other {second}" if second == first else second, lambda: other)
        if other
        else None
    )
    return Router({first: detect}, spare, imagery)


def _about(router: Router, flight: Flight, sortie: Sortie, people: Any) -> dict[str, Any]:
    """Describes a run. A plain function says nothing of its model."""
    detect = router.models[router.named[0]]
    path = getattr(detect, "path", None)
    return {
        "id": uuid.uuid4().hex[:12],
        "name": flight.name,
        "model": {
            "name": path and Path(path).name,
            "sha256": path and hashlib.sha256(Path(path).read_bytes()).hexdigest(),
            "engine": getattr(detect, "engine", None),
        },
        "score_thr": getattr(detect, "score_thr", None),
        "settings": sortie.settings
        | {
            "search": getattr(detect, "search", None),
            "people": people and sorted(people),
            "imagery": router.imagery,
        },
        "link": flight.link if flight.live else None,
        "sources": {str(s): "" if flight.live else fingerprint(s.origin) for s in sortie.sources},
        "paths": {str(s): os.path.abspath(s.origin) for s in sortie.sources if not flight.live},
    }


def _limited(
    events: Generator[Any, None, None], most: int | None, bookmark: Bookmark
) -> Generator[Any, None, None]:
    """Ends after so many new frames, and says so if there were more."""
    count = 0
    with closing(events):
        for event in events:
            if isinstance(event, Frame | Decoded) and not bookmark.has(event.source, event.number):
                count += 1 + event.passed
                if most is not None and count > most:
                    yield Cut(f"stopped after {most} frames, as --max-frames asked")
                    return
            yield event


def hand_over(area: Name | None, cot: Collection[str]) -> tuple[SearchArea | None, list[Endpoint]]:
    """Reads the search area and ATAK's addresses, so that mistakes are refused at once."""
    return None if area is None else read_area(area), cot_endpoints(cot)


def run_survey(
    router: Router,
    flight: Flight,
    out: Name,
    setup: Setup,
    max_frames: int | None = None,
    notify: Callable[[str], None] | None = None,
    resume: bool = False,
    people: Collection[str] | None = None,
    area: SearchArea | None = None,
    cot: Sequence[Endpoint] = (),
    watchers: Sequence[Sink] = (),
    every_frame: bool = False,
) -> Result:
    """Does what `survey` does, and returns how it ended."""
    sortie, out = Sortie(flight, setup), Path(out)
    about, search = _about(router, flight, sortie, people), Searcher(router, sortie, people)
    about["settings"]["every_frame"] = every_frame
    about["search_area"] = area and area.outlines
    with sole_use(out):
        names = continues(out, about, resume)
        state = Survey(setup.errors, about["search_area"] and SearchArea(about["search_area"]))
        folder = Folder(out, state, about, flight.live)
        bookmark = Bookmark(() if names is None else folder.replay(), names or {})
        left, summaries = bookmark.left(sortie.sources), StreamSummaries()
        chooser = Chooser(search)
        if state.frames:
            (notify or say)(
                f"Resuming after {state.frames} frames and {len(state.contacts)} contacts"
            )

        def frames() -> Generator[Any, None, None]:
            yield from sortie.remarks
            pace = None if every_frame else chooser.pace
            footage = feed(list(left), None, flight.reconnect_s, left, summaries.streams, out, pace)
            yield from router.route(chooser.choose(_limited(footage, max_frames, bookmark)))

        expected, budget = {}, max_frames or np.inf
        for source, count in count_frames(list(left), probed=sortie.probed).items():
            expected[source] = int(min(max(0, count - left[source]), budget))
            budget -= expected[source]
        console = summaries, _Announcer(notify or say), Warnings(notify), Progress(expected)
        with sortie.listening(out):
            senders = (
                CotSender(where, live_board(state, Journal(out)), about["id"]) for where in cot
            )
            surveyor = _Surveyor(sortie, state, bookmark)
            sinks = [surveyor, chooser, *senders, folder, *console, *watchers]
            outcome = run(frames(), search, sinks)
    if not state.frames and flight.live and not folder.losses:
        raise InputError(f"nothing was searched, as no picture came from {flight.name}")
    if not state.frames and not outcome.interrupted:
        raise InputError(f"nothing could be searched: {some_of(x.source for x in folder.losses)}")
    stopped = outcome.interrupted and not flight.live
    return Result(
        folder.groups, folder.losses, folder.finished, stopped, folder.failure, folder.search
    )


def survey(
    detect: Detect,
    flight: Flight | Name | Collection[Name],
    out: Name,
    setup: Setup | None = None,
    max_frames: int | None = None,
    notify: Callable[[str], None] | None = None,
    resume: bool = False,
    people: Collection[str] | None = None,
    imagery: str | None = None,
    other: Detect | None = None,
    search_area: Name | None = None,
    cot: str | Collection[str] = (),
    every_frame: bool = False,
) -> list[Contact]:
    """Surveys a flight into a folder, and returns its contacts, the likeliest people first.

    Ctrl-C ends a stream's survey. Any other it interrupts, with the files whole and marked so.

    Args:
        detect: A `Detector`, or anything that gives a BGR frame's detections.
        notify: Is told each new contact and each warning, which are otherwise printed.
        resume: Goes on with the survey that the folder holds.
        people: The model's classes that are people. By default its card says.
        imagery: "colour" or "thermal", if all the footage is, whatever its files and pixels show.
        other: A model for the kind of imagery that `detect` is not made for.
        search_area: A GeoJSON, KML, KMZ or GPX file with the area to be searched.
        cot: One or more `udp://HOST:PORT` or `tcp://HOST:PORT` to send the contacts to, for ATAK.
        every_frame: Searches all of a video's frames, and not only those that are needed.
    """
    flight = flight if isinstance(flight, Flight) else Flight(flight)
    router = _router(detect, other, imagery)
    more = resume, people, *hand_over(search_area, [cot] if isinstance(cot, str) else cot)
    result = run_survey(
        router, flight, out, setup or Setup(), max_frames, notify, *more, every_frame=every_frame
    )
    if result.interrupted:
        raise KeyboardInterrupt
    if result.failure:
        raise result.failure
    return [
        contact for members in result.groups for contact in sorted(members, key=lambda c: c.rank)
    ]
