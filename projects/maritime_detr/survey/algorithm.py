"""The survey itself: looks go in, and events come out. It reads and writes nothing.

The same looks always give the same contacts, so a survey's record is enough to make it again.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..core.detections import POSSIBLE_PERSON
from ..core.events import Notice
from ..labels.people import people_among
from .area import SearchArea
from .camera import why_unplaced
from .consistency import Consistency, Episode
from .contacts import Contact, Sighting
from .coverage.views import Views
from .fix import Doubt
from .look import Derived, Look
from .position import HIGHEST_TAKEOFF_M, Position, positions_of, project
from .registration import centres
from .setup import Errors
from .size import Size, sizes_of
from .tracker import Tracker

_NO_TAKEOFF = (
    "the take-off point's height above the water is not known, so the errors allow for up to "
    f"{HIGHEST_TAKEOFF_M:g} m; give --takeoff-height, even if it is 0, for surer positions"
)
_FAR_M = 20e3
_FAR_AREA = (
    f"the search area is over {_FAR_M / 1000:g} km from the aircraft, and contacts outside it are "
    "set apart; check that it is this search's, with the longitude first"
)


class Surveyed(NamedTuple):
    """A frame is done. For each detection it has the contact that was updated, and the position.

    Attributes:
        pictures: Of the detections that contacts now show, by their index.
    """

    look: Look
    ids: list[int]
    positions: list[Position]
    pictures: dict[int, bytes]


class Found(NamedTuple):
    """A new contact."""

    contact: Contact


class Survey:
    """Turns each frame's detections into contacts.

    Attributes:
        contacts: By their ids. Another thread may copy it at any time.
        revised: Whether positions were widened after they had been given out.
    """

    def __init__(self, errors: Errors | None = None, area: SearchArea | None = None) -> None:
        self.errors, self.area = errors or Errors(), area
        self.contacts: dict[int, Contact] = {}
        self.views, self.frames, self.revised = Views(), 0, False
        self._tracker, self._consistency = Tracker(), Consistency()
        self._shown: dict[int, None] = {}  # the contacts, in the order of their shown sightings
        self._doubts = np.zeros((0, len(Doubt._fields)))  # of each frame up to the last in doubt
        self._unplaced: Counter[str] = Counter()
        self._told_takeoff = False

    def add(self, look: Look, picture: Callable[[int], bytes] = lambda _: b"") -> list[object]:
        """Takes the next frame, and a way to get the picture of each of its detections."""
        index, found, events = self.frames, look.found, list[object]()
        camera, pixels = look.camera, centres(found.xyxy)
        classes = people_among(found.class_names) if look.people is None else look.people
        events += self._notices(look, classes)
        moves, doubt, projected = None, self.doubt(index - 1), None
        if camera:  # the last point stands for the whole picture
            spot = pixels.mean() if len(pixels) else camera.middle
            projected = project(camera, np.append(pixels, spot), self.errors, doubt)
            moves = projected.effects
        people = [name in classes or name == POSSIBLE_PERSON for name in found.names]
        step = self._tracker.follow(look, camera, None if moves is None else moves[-1], people)
        checked = list(self._consistency.take(index, look, camera, step.people))
        self._widen([each for each in checked if isinstance(each, Episode)], index)
        events += [each for each in checked if isinstance(each, Notice)]
        self.views.add(index, look)

        still_right = projected and doubt == self.doubt(index)
        places = (
            projected.positions()[:-1] if projected and still_right else self.place(look, index)
        )
        pictures: dict[int, bytes] = {}
        cut, sizes = look.cut, [Size()] * len(found)
        if camera and len(found):
            sizes = sizes_of(camera, found.xyxy, people, cut, self.errors, self.doubt(index))
        rows = zip(found.names, found.scores.tolist(), pixels.tolist(), places, strict=True)
        for row, (values, (number, follows)) in enumerate(zip(rows, step.identities, strict=True)):
            move, colour = (None if a is None else a[row].copy() for a in (moves, look.colours))
            shape = bool(cut[row]), sizes[row].metres, found.xyxy[row].tolist()
            new = Sighting(index, look.moment, *values, camera, move, colour, *shape)
            if old := self.contacts.get(number):
                best = max(old.confidence, new.score)
                contact = old._replace(latest=new, confidence=best, sightings=old.sightings + 1)
            else:
                contact = Contact(number, people[row], new, new, new, new.score, follows=follows)
            if not old or new.shows_better(old.shown):
                pictures[row] = picture(row)
                contact = self._showing(contact._replace(picture=pictures[row]), new)
                self._shown.pop(number, None)
                self._shown[number] = None
            if not contact.fits and sizes[row].fits is not None:
                contact = contact._replace(fits=sizes[row].fits)
            self.contacts[number] = contact
            if not old:
                events.append(Found(contact))
        self.frames += 1
        return [Surveyed(look, [each.id for each in step.identities], places, pictures), *events]

    def place(self, look: Look, index: int) -> list[Position]:
        """Returns a frame's positions, with all that is known against its telemetry so far."""
        pixels = centres(look.found.xyxy)
        return positions_of(look.fix, look.camera, pixels, self.errors, self.doubt(index))

    def _notices(self, look: Look, people: Collection[str]) -> Iterator[Notice]:
        if not people:
            yield Derived("none of the model's classes is named as people; give --people", "people")
        first_place = look.fix and look.fix.latitude is not None and not self.views.track
        if first_place and self.area and self.area.is_beyond(look.fix, _FAR_M):
            yield Derived(_FAR_AREA, "area")
        if look.found.saturated:
            text = "the detector was saturated in some frames; objects may be missing"
            yield Derived(text, "saturated")
        if reason := why_unplaced(look.fix):
            self._unplaced[reason] += 1
            count = self._unplaced[reason]
            yield Derived(reason + f" ({count} frames)" * (count > 1), reason)
        elif look.fix and look.fix.takeoff_m is None and not self._told_takeoff:
            self._told_takeoff = True
            yield Derived(_NO_TAKEOFF, "takeoff")

    def _showing(self, contact: Contact, shown: Sighting) -> Contact:
        radius_m = shown.position.error_m
        outside = bool(self.area and radius_m and self.area.is_beyond(shown.position, radius_m))
        return contact._replace(shown=shown, outside=outside)

    def doubt(self, index: int) -> Doubt:
        """Returns what the pictures have shown against a frame's telemetry."""
        return Doubt(*self._doubts[index].tolist()) if 0 <= index < len(self._doubts) else Doubt()

    def doubts(self) -> list[list[float]]:
        """Returns the values of each frame's doubt. The last hold for any further frames."""
        known = self._doubts[: self.frames].tolist()
        return known + [[*Doubt()]] * (len(known) < self.frames)

    def _widen(self, episodes: list[Episode], index: int) -> None:
        """Raises the doubts of some frames, and places again the contacts that those show."""
        changed: set[int] = set()
        for first, end, doubt in episodes:
            if end > len(self._doubts):
                self._doubts = np.pad(self._doubts, ((0, 2 * end - len(self._doubts)), (0, 0)))
            known = self._doubts[first:end]
            changed.update((first + np.flatnonzero((known < doubt).any(1))).tolist())
            np.maximum(known, doubt, out=known)
        if (earliest := min(changed, default=index)) == index:
            return
        self.revised = True
        latest_first = map(self.contacts.__getitem__, reversed(self._shown))
        for contact in takewhile(lambda each: each.shown.look >= earliest, latest_first):
            if (shown := contact.shown).camera and shown.look in changed:
                pixel, doubt = np.array([shown.pixel]), self.doubt(shown.look)
                (place,) = project(shown.camera, pixel, self.errors, doubt).positions()
                if doubt.height_m:  # so its size is not known either
                    contact = contact._replace(fits=contact.fits or None)
                self.contacts[contact.id] = self._showing(contact, shown._replace(position=place))
