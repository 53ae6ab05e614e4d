"""Keeps a survey's folder up to date without holding up the frames."""

import json
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from ...core.events import Loss, Notice
from ...core.files import GrowingFile, atomic_write
from ...core.tables import as_csv
from ...inference.loop import Outcome, Sink
from ..algorithm import Found, Survey, Surveyed
from ..contacts import Contact
from ..coverage.search_record import Mapper, SearchRecord
from ..links import find_links, group
from ..look import Derived
from ..verdicts import Journal
from . import ABOUT, COVERAGE, FINDINGS, FORMAT_VERSION, RECORD, SIGHTINGS, VIEWS
from .board import Row
from .entries import entry_of
from .findings import Findings, findings_json, runs_of
from .record import Done, Encoder, read_record
from .render import Renderer, write_files
from .rows import SIGHTING_COLUMNS, sighting_rows
from .shapes import coverage_geojson

_REST, _MOST_REST_S = 200, 30.0  # between rewrites: times as long as the last took, and at most
_LIVE_REST, _MAP_REST = 20, 40  # the same, when a crew is waiting; and for the map
_QUIET_S = 2.0  # between rewrites that bring no new contact
_HEADER = as_csv([SIGHTING_COLUMNS]).encode("utf-8-sig")


class Cut(Notice):
    """A limit on the frames ended the run before the footage."""


def _csv(frame: Surveyed) -> bytes:
    return as_csv(sighting_rows(frame)).encode(errors="replace") if frame.ids else b""


class Folder(Sink):
    """Appends each frame to the record at once, and rewrites the other files in the background.

    A file that cannot be written is told of at once and tried again, and the search goes on.

    Args:
        about: What `survey.json` says of the flight, the model and the settings.
        live: An interruption is how this survey is meant to end.

    Attributes:
        failure: Why the files are not whole, once it is closed.
        groups: The contacts as they were last written, grouped where they are possibly one.
        search: The figures of the search, as they were last written.
    """

    def __init__(self, path: Path, survey: Survey, about: dict[str, Any], live: bool) -> None:
        self._path, self._survey, self._about, self._live = path, survey, about, live
        self._losses: dict[Loss, Loss] = {}  # by all but their ends, which a resumed run may move
        self._unread: dict[str, Loss] = {}  # those of whole files
        self.failure: OSError | None = None
        self.groups: list[list[Contact]] = []
        self._searched, self._journal = SearchRecord(), Journal(path)
        self.search = self._searched.figures()
        self._mapper = Mapper(survey.views, survey.doubt, survey.area)
        self.finished = False
        self._notices: dict[str, str] = {}
        self._record, self._encode = GrowingFile(path / RECORD), Encoder()
        self._sightings = GrowingFile(path / SIGHTINGS)
        self._sightings.add(_HEADER)
        self._news, self._closing = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="survey files", daemon=True)
        self._begun = self._cut = self._told = False

    @property
    def losses(self) -> list[Loss]:
        """Those of this run and of any that it resumes, each once."""
        return list(self._losses.copy().values())

    def replay(self) -> Iterator[object]:
        """Puts the folder's record through the survey again, and yields all that it held."""
        size = 0
        for entry, length in read_record(self._path / RECORD):
            size += length
            events: list[object] = [entry]
            if isinstance(entry, Surveyed):
                events = self._survey.add(entry.look, lambda row: entry.pictures.get(row, b""))  # noqa: B023
            for event in events:
                self._note(event)
                yield event
        self._record = GrowingFile(self._path / RECORD, size)
        self._journal.withdraw_unknown(self._survey.contacts)

    def _note(self, event: object) -> bool:
        """Keeps what the files need of an event, and says whether it belongs in the record."""
        if isinstance(event, Surveyed):
            self._sightings.add(_csv(event))
            if event.look.moment.source in self._unread:  # it is there after all
                self._losses.pop(self._unread.pop(event.look.moment.source), None)
        elif isinstance(event, Loss):
            if self._losses.get(key := replace(event, end_s=None)) == event:
                return False
            self._losses[key] = event
            if event.start_s is None:
                self._unread[event.source] = key
        elif isinstance(event, Notice):
            topic = event.key or event.text
            known, self._notices[topic] = self._notices.get(topic) == event.text, event.text
            return not (known or isinstance(event, Derived))
        return isinstance(event, Surveyed | Loss | Done)

    def take(self, event: Any) -> Iterator[Notice]:
        if isinstance(event, Cut):
            self._cut = True
        elif self._note(event):
            self._record.add(self._encode(event))
        if isinstance(event, Outcome):
            stopped = event.interrupted and not self._live
            self.finished = not (stopped or event.failed or self._cut)
        elif isinstance(event, Found | Loss):
            self._news.set()
        if not self._begun and self._survey.frames:  # a run without a frame leaves no survey
            self._begun = True
            self.failure = write_files(self._path, [(ABOUT, json.dumps(self._described()))])
            self._writer.start()
        if self._begun and isinstance(event, Surveyed | Loss | Done):
            failure = self._flush() or self.failure
            if failure and not self._told:
                cause = f"{failure.filename} cannot be written: {failure.strerror}"
                yield Derived(f"{cause}; the search goes on, and prints each contact", "disk")
            self._told |= bool(failure)

    def _flush(self) -> OSError | None:
        failure = None
        for file in self._record, self._sightings:
            try:
                file.flush()
            except OSError as error:
                failure = error
        return failure

    def _described(self) -> dict[str, Any]:
        """Returns what `survey.json` holds."""
        return self._about | {
            "format_version": FORMAT_VERSION,
            "finished": self.finished,
            "frames": self._survey.frames,
            "frames_searched": self._survey.views.searched,
            "losses": [*map(asdict, self.losses)],
            "notices": list(self._notices.copy().values()),
            "search": self.search,
        }

    def _write_map(self) -> OSError | None:
        self._searched = self._mapper.record()
        self.search = self._searched.figures()
        notes = Findings(self._described(), {}).notes
        text = coverage_geojson(self._searched, self.search, notes)
        return write_files(self._path, [(COVERAGE, text)])

    def _write_contacts(self) -> OSError | None:
        about, contacts = self._described(), self._survey.contacts.copy()
        links = find_links([*contacts.values()])
        self.groups = group([*contacts.values()], links)
        entries = {
            contact.id: entry_of(contact, links.get(contact.id), members[0].id)
            for members in self.groups
            for contact in members
        }
        findings = Findings(about, entries, self._searched, runs_of(self._survey.doubts()))
        board = findings.board(self._journal.read())

        def picture(row: Row) -> bytes:
            return board.added_picture(row["id"]) or contacts[row["id"]].picture

        render = Renderer(findings, board.groups(), picture)
        own = (FINDINGS, findings_json(findings)), (ABOUT, json.dumps(about, indent=1))
        return write_files(self._path, chain(own, ((name, render(name)) for name in VIEWS)))

    def _keep_writing(self) -> None:
        """The map has its own, slower turn, so that a large one does not hold up new contacts."""
        map_due_s, map_failure = 0.0, None
        while not self._closing.is_set():
            self._news.clear()
            if time.monotonic() >= map_due_s:
                began = time.thread_time()
                map_failure = self._write_map()
                map_due_s = time.monotonic() + _MAP_REST * (time.thread_time() - began)
            began = time.thread_time()
            self.failure = self._write_contacts() or map_failure
            took_s = time.thread_time() - began
            rest_s = max(
                min((_LIVE_REST if self._live else _REST) * took_s, _MOST_REST_S), 10 * took_s
            )
            if not self._closing.wait(rest_s):
                self._news.wait(max(_QUIET_S, 2 * rest_s))

    def _revise_sightings(self) -> None:
        """Writes the sightings again, with the doubts that arose after their frames."""
        entries = (entry for entry, _ in read_record(self._path / RECORD))
        with atomic_write(self._path / SIGHTINGS) as file:
            file.write(_HEADER)
            for index, frame in enumerate(e for e in entries if isinstance(e, Surveyed)):
                if frame.ids:
                    places = self._survey.place(frame.look, index)
                    file.write(_csv(frame._replace(positions=places)))

    def close(self) -> None:
        self._closing.set()
        self._news.set()
        if self._begun:
            self._writer.join()
            self.write_all()

    def write_all(self) -> None:
        """Writes every file for the last time."""
        if not (failure := self._flush()):
            self._notices.pop("disk", None)
        self._record.close()
        self._sightings.close()
        failure = self._write_map() or failure
        self.failure = self._write_contacts() or failure
        if self._survey.revised and not self.failure:
            self._revise_sightings()
