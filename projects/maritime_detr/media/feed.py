"""Yields the frames of many sources in order, decoding ahead while the network runs."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..core.defaults import RECONNECT_S
from ..core.events import Loss
from ..core.images import UnreadableImage, is_stack, open_header, read_photo
from .frame import Decoded, Event, Finished, Frame, Source
from .live import LiveStream
from .skipping import Pace
from .video_reader import read_video

WAITING_BYTES = 2**28
"""The most that waits to be searched, and again to be drawn, unless one frame is more."""

_AHEAD, _MOST_FRAMES = 4, 8  # files, and frames of a video


def _waiting_bytes(source: Source) -> int:
    """Returns a photo's decoded size. A video's decoder counts as half of what may wait."""
    if source.moves:
        return WAITING_BYTES // 2
    with suppress(OSError, UnreadableImage), open_header(source.origin) as image:
        return 3 * image.width * image.height
    return 0


def _read_photo(source: Source, done: bool, _: Pace | None) -> Generator[Event, None, None]:
    if done:
        yield Finished(source)
        return
    try:
        image, fault = read_photo(source.origin)
    except UnreadableImage as error:
        yield Loss(str(source), error.cause)
    else:
        yield Frame(image, source, damaged=bool(fault))
        if fault:
            yield Loss(str(source), f"{fault}, so part of its picture is wrong or missing")
        if is_stack(source.origin):
            cause = "only the first was read; save each as a file of its own"
            yield Loss(f"each further picture in {source}", cause)
    yield Finished(source)


def _depth(event: Event) -> int:
    """Returns how many events like this may wait, so that decoding goes on during a search."""
    if not isinstance(event, Frame | Decoded) or not event.source.moves:
        return 1
    size = event.size if isinstance(event, Decoded) else event.image.nbytes
    return max(1, min(_MOST_FRAMES, WAITING_BYTES // 2 // size))


class _Prefetched:
    """Makes a file's first event at once, and the next few while one is in use, on a thread.

    Args:
        read: Yields the events, given a pace of its own.
        pace: Is copied whenever an event is asked for, so no result depends on the threads' timing.
    """

    def __init__(
        self, read: Callable[[Pace | None], Iterator[Event]], pace: Pace | None, size: int
    ) -> None:
        self._pace, self._own_pace, self.size = pace or Pace(), Pace(), size
        self._events = read(pace and self._own_pace)
        self._thread, self._coming = ThreadPoolExecutor(1, "decode"), deque[Future[Any]]()
        self._ask(1)

    def _next(self, gap_s: float) -> Event | None:
        self._own_pace.gap_s = gap_s
        return next(self._events, None)

    def _ask(self, depth: int) -> None:
        while len(self._coming) < depth:
            self._coming.append(self._thread.submit(self._next, self._pace.gap_s))

    def __iter__(self) -> Iterator[Event]:
        while not isinstance(event := self._coming.popleft().result(), Finished):
            self._ask(_depth(event))
            yield event
        self.close()
        yield event

    def close(self) -> None:
        """Waits for its thread, and closes the file."""
        self._thread.shutdown(cancel_futures=True)
        if isinstance(self._events, Generator):
            self._events.close()


def feed(
    sources: Sequence[Source],
    max_frames: int | None = None,
    reconnect_s: float = RECONNECT_S,
    start: Mapping[Source, int] | None = None,
    streams: list[LiveStream] | None = None,
    record: Path | None = None,
    pace: Pace | None = None,
) -> Generator[Event, None, None]:
    """Yields each source's frames, losses and notices, and then its `Finished`.

    Args:
        max_frames: The most of each video or stream.
        reconnect_s: How long a stream may be gone.
        start: The first frame number that is wanted of a file, for resuming. Frames are numbered
            and flagged as in a full read, and earlier losses may be told again.
        streams: Each stream is added to it, for its `last_words` after an interrupt.
        record: The folder to record a stream in.
        pace: Only some frames of each video file are wanted; see `read_video`.
    """
    queue: deque[_Prefetched] = deque()
    stop = threading.Event()

    def drain(keep: int) -> Iterator[Event]:
        """Yields from the oldest files until there is room. `keep` of them always wait."""
        while len(queue) > keep and (
            not keep or len(queue) >= _AHEAD or sum(file.size for file in queue) > WAITING_BYTES
        ):
            yield from queue[0]
            queue.popleft()

    try:
        for source in sources:
            if source.kind == "stream":
                yield from drain(keep=0)
                stream = LiveStream(source, reconnect_s, max_frames, record)
                if streams is not None:
                    streams.append(stream)
                with closing(iter(stream)) as live:
                    yield from live
                continue
            first = (start or {}).get(source, 0)
            video = partial(read_video, source, max_frames, first, stop)
            read = video if source.moves else partial(_read_photo, source, bool(first))
            queue.append(_Prefetched(read, pace, _waiting_bytes(source)))
            yield from drain(keep=1)
        yield from drain(keep=0)
    finally:
        stop.set()
        for file in queue:
            file.close()
