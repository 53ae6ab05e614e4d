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
from .searcher import OneSearch

LONGEST_WAIT_S = 0.51
"""Between two searches: half a second, also at 29.97 frames a second."""

_LOOKS = 4  # at each patch of water, while it crosses the picture
_BLIND_WAIT_S = 0.17  # where nothing shows how fast the picture moves
_LOST_S = 2.0  # for which pictures count as not showing it


class Chooser(Sink):
    """Picks frames by the picture's speed and by candidates, and learns both from their searches.

    Attributes:
        pace: What it needs of the decoder.
    """

    def __init__(self) -> None:
        self.pace = Pace()
        self._begin()

    def _begin(self) -> None:
        self._wait_s = self.pace.gap_s = _BLIND_WAIT_S
        self._searched_s, self._after_loss, self._passed = -math.inf, False, 0
        self._lost_s = -math.inf  # when the pictures last failed to show their motion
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
        self._passed += decoded.passed
        needed = (
            not following
            or following.time_s - self._searched_s > self._wait_s
            or (not decoded.damaged and (self._after_loss or following.damaged))
        )
        if needed or (not decoded.damaged and self._shows_person(decoded)):
            frame, self._passed = replace(decoded.convert(), passed=self._passed), 0
            self._searched_s, self._after_loss = decoded.time_s, False
            yield frame
        else:
            self._passed += 1

    def _shows_person(self, decoded: Decoded) -> bool:
        return any(each.shows_person(decoded) for each in self._candidates.values())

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
        longest_s = 0.0 if just_lost else _BLIND_WAIT_S if blind else LONGEST_WAIT_S
        self._wait_s = min(longest_s, 1 / max(_LOOKS * (speed or 0), 1e-6))
        self._candidates = {
            name: self._candidates.get(name) or Candidates(search)
            for name, search in self._searches.items()
            if getattr(search.model, "looks_locally", False)
        }
        for name, candidates in self._candidates.items():
            candidates.take(self._searches[name], self._searched_s, flow)
        close = any(each.is_close for each in self._candidates.values())
        self.pace.gap_s = 0.0 if close else self._wait_s
