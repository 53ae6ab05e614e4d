"""Chooses which frames of a video are searched."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..core.detections import POSSIBLE_PERSON
from ..core.events import Loss
from ..inference.loop import Searched, Sink
from ..media.frame import Decoded, Finished, Frame
from ..media.skipping import Pace
from .algorithm import Surveyed
from .candidates import Candidates
from .flow import Flow
from .look import Look
from .searcher import OneSearch, Searcher

_LONGEST_WAIT_S = 0.51  # between two searches: half a second, also at 29.97 frames a second
_LEAST_STEP_S = 0.03  # between the frames in which candidates are looked at
_LOOKS = 4  # at each patch of water, while it crosses the picture
_BLIND_WAIT_S = 0.17  # where nothing shows how fast the picture moves
_LOST_S = 2.0  # for which pictures count as not showing it


class Chooser(Sink):
    """Picks frames by the picture's speed and by candidates, and learns both from their searches.

    Attributes:
        pace: What it needs of the decoder.
    """

    def __init__(self, searcher: Searcher) -> None:
        self.pace, self._searcher = Pace(), searcher
        self._begin()

    def _begin(self) -> None:
        self._wait_s = self.pace.gap_s = _BLIND_WAIT_S
        self._searched_s, self._after_loss, self._passed = -math.inf, False, 0
        self._dropped = 0  # the frames since the last of `_between`
        self._lost_s = -math.inf  # when the pictures last failed to show their motion
        self._between: list[Decoded] = []  # the frames since the last one that was searched
        self._look: Look | None = None
        self._searches: dict[str, OneSearch] = {}
        self._candidates: dict[str, Candidates] = {}

    def choose(self, events: Generator[Any, None, None]) -> Generator[Any, None, None]:
        """Passes events on, with a `Frame` in place of each `Decoded` one that is chosen.

        Each frame that it yields must be searched before the next event is asked for.
        """
        held: Decoded | None = None
        with closing(events):
            for event in events:
                following = event if isinstance(event, Decoded) else None
                if held:
                    yield from self._judge(held, following)
                if not (held := following):
                    yield event
                    self._after_loss |= isinstance(event, Loss)
                if isinstance(event, Finished):
                    self._begin()

    def _judge(self, decoded: Decoded, following: Decoded | None) -> Iterator[Frame]:
        """Yields the frame if it is needed. So are the first and last of each intact stretch."""
        if not (
            not following
            or following.time_s - self._searched_s > self._wait_s
            or (not decoded.damaged and (self._after_loss or following.damaged))
        ):
            self._hold(decoded)
            return
        frame, between, self._between = decoded.convert(), self._between, []
        candidates = self._candidates if between and not decoded.damaged else {}
        self._searcher.foreseen = {name: each.foresee(frame) for name, each in candidates.items()}
        for earlier in between:
            if any(each.shows_person(earlier) for each in self._candidates.values()):
                yield self._chosen(earlier, earlier.convert())
            else:
                self._passed += 1 + earlier.passed
        self._passed, self._dropped = self._passed + self._dropped, 0
        yield self._chosen(decoded, frame)

    def _hold(self, decoded: Decoded) -> None:
        """Keeps a frame until the next search has shown its candidates, or else passes it over."""
        last_s = self._between[-1].time_s if self._between else self._searched_s
        if self._candidates and not decoded.damaged and decoded.time_s - last_s >= _LEAST_STEP_S:
            self._between.append(decoded._replace(passed=decoded.passed + self._dropped))
            self._dropped = 0
        else:
            self._dropped += 1 + decoded.passed

    def _chosen(self, decoded: Decoded, frame: Frame) -> Frame:
        frame, self._passed = replace(frame, passed=self._passed + decoded.passed), 0
        self._searched_s, self._after_loss = decoded.time_s, False
        return frame

    def take(self, event: object) -> None:
        if isinstance(event, Searched):
            self._searches = event.found.searches
        elif isinstance(event, Surveyed) and math.isfinite(self._searched_s):
            self._learn(event.look)

    def _learn(self, look: Look) -> None:
        just_lost = not look.searched and (not self._look or self._look.searched)
        flow, self._look = self._look and Flow(self._look, look), look
        speed = flow.speed if flow else None
        # Where the water cannot be followed, people must be, to keep them apart and check the log.
        peopled = not set(look.found.names).isdisjoint((*(look.people or ()), POSSIBLE_PERSON))
        if flow and look.shift is None:
            self._lost_s = self._searched_s
        unfollowed = peopled and self._searched_s - self._lost_s < _LOST_S
        blind = speed is None or unfollowed or not look.searched
        longest_s = 0.0 if just_lost else _BLIND_WAIT_S if blind else _LONGEST_WAIT_S
        self._wait_s = min(longest_s, 1 / max(_LOOKS * (speed or 0), 1e-6))
        self._candidates = {
            name: self._candidates.get(name, Candidates(search))
            for name, search in self._searches.items()
            if getattr(search.model, "looks_locally", False)
        }
        for name, candidates in self._candidates.items():
            candidates.take(self._searches[name], self._searched_s, flow)
        following = any(each.any_open for each in self._candidates.values())
        self.pace.gap_s = 0.0 if following else self._wait_s
