"""Shows a run's progress and warnings while it goes."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence

from tqdm import tqdm

from ..core.events import Hint, Loss, Notice
from ..media.frame import Finished, Source
from ..media.live import LiveStream
from ..media.video import VideoInfo, probe
from .loop import Outcome, Searched, Sink

_FIRST_LINE_S, _NEXT_LINE_S = 5.0, 30.0


def say(text: str) -> None:
    """Prints a result at once, without breaking the progress bar."""
    tqdm.write(text, sys.stdout)
    sys.stdout.flush()


def warn(text: str) -> None:
    """Prints a warning in the same way."""
    tqdm.write(text, sys.stderr)


def count_frames(
    sources: Sequence[Source],
    most: int | None = None,
    probed: Mapping[Source, VideoInfo] | None = None,
) -> dict[Source, int]:
    """Returns how many frames each source is expected to give, or 0 where that is not known.

    Args:
        probed: What is known of the videos already, since probing may read a whole file.
    """
    probed = probed or {s: probe(s.origin) for s in sources if s.kind == "video"}
    counts = {s: probed[s].frames if s.kind == "video" else int(not s.moves) for s in sources}
    return {source: min(count, most or count) for source, count in counts.items()}


class Warnings(Sink):
    """Tells each notice and loss once, and each hint."""

    def __init__(self, tell: Callable[[str], None] | None = None) -> None:
        self._tell, self._hint, self._told = tell or warn, tell or say, set[str]()

    def take(self, event: object) -> None:
        if isinstance(event, Hint):
            self._hint(event.text)
        elif isinstance(event, Notice | Loss):
            key = isinstance(event, Notice) and event.key
            if key not in self._told:
                self._tell(f"warning: {event}")
            if key:
                self._told.add(key)


class StreamSummaries(Sink):
    """Gives each stream's last losses and counts if the run ends before the stream does."""

    def __init__(self) -> None:
        self.streams: list[LiveStream] = []

    def take(self, event: object) -> list[Loss | Notice]:
        if not isinstance(event, Outcome):
            return []
        return [each for stream in self.streams for each in stream.last_words()]


class Progress(Sink):
    """Shows the frames done and the time left: as a bar on a terminal, and else as a rare line.

    Args:
        expected: The frames that each source has left.
    """

    def __init__(self, expected: Mapping[Source, int]) -> None:
        self._left = dict(expected)
        self._total, self._done = sum(expected.values()), 0
        self._bar = tqdm(total=self._total or None, unit=" frames", disable=None, leave=False)
        self._began = time.monotonic()
        self._line_due = self._began + _FIRST_LINE_S

    def take(self, event: object) -> None:
        if isinstance(event, Finished):  # it may have had fewer frames than it stated
            self._total -= max(0, self._left.pop(event.source, 0))
            self._bar.total = self._total or None
        elif isinstance(event, Searched):
            self._left[event.frame.source] -= (count := 1 + event.frame.passed)
            self._done += count
            self._bar.update(count)
            if self._bar.disable and (now := time.monotonic()) >= self._line_due:
                self._line_due = now + _NEXT_LINE_S
                warn(self._line(now - self._began))

    def _line(self, elapsed_s: float) -> str:
        if self._done > self._total:
            return f"{self._done} frames done"
        left = tqdm.format_interval(elapsed_s * (self._total / self._done - 1))
        share = self._done / self._total
        return f"{self._done} of {self._total} frames done ({share:.0%}), {left} left"

    def close(self) -> None:
        self._bar.close()
