"""Yields the frames of many sources in order, decoding ahead while the network runs."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from ..core.defaults import RECONNECT_S
from ..core.events import Loss
from ..core.images import UnreadableImage, is_stack, open_header, read_photo
from .frame import Event, Finished, Frame, Source
from .live import LiveStream
from .video_reader import read_video

WAITING_BYTES = 2**28
"""The most that waits to be searched, and again to be drawn, unless one frame is more."""

_AHEAD = 4  # files


def _waiting_bytes(source: Source) -> int:
    """Returns a photo's decoded size. A video's decoder counts as half of what may wait."""
    if source.moves:
        return WAITING_BYTES // 2
    with suppress(OSError, UnreadableImage), open_header(source.origin) as image:
        return 3 * image.width * image.height
    return 0


def _read_photo(source: Source) -> Generator[Event, None, None]:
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


class _Prefetched:
    """Makes a file's first event at once, and each other while the last is in use."""

    def __init__(self, events: Iterator[Event], pool: ThreadPoolExecutor, size: int) -> None:
        self._events, self._pool, self.size = events, pool, size
        self._coming = pool.submit(next, events)

    def __iter__(self) -> Iterator[Event]:
        while not isinstance(event := self._coming.result(), Finished):
            self._coming = self._pool.submit(next, self._events)
            yield event
        self.close()
        yield event

    def close(self) -> None:
        """Closes the file. No thread may be reading it."""
        if isinstance(self._events, Generator):
            self._events.close()


def feed(
    sources: Sequence[Source],
    max_frames: int | None = None,
    reconnect_s: float = RECONNECT_S,
    start: Mapping[Source, int] | None = None,
    streams: list[LiveStream] | None = None,
    record: Path | None = None,
) -> Generator[Event, None, None]:
    """Yields each source's frames, losses and notices, and then its `Finished`.

    Args:
        max_frames: The most of each video or stream.
        reconnect_s: How long a stream may be gone.
        start: The first frame number that is wanted of a file, for resuming. Frames are numbered
            and flagged as in a full read, and earlier losses may be told again.
        streams: Each stream is added to it, for its `last_words` after an interrupt.
        record: The folder to record a stream in.
    """
    queue: deque[_Prefetched] = deque()
    pool, stop = ThreadPoolExecutor(_AHEAD, "decode"), threading.Event()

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
            if source.moves:
                events = read_video(source, max_frames, first, stop)
            else:
                events = iter([Finished(source)]) if first else _read_photo(source)
            queue.append(_Prefetched(events, pool, _waiting_bytes(source)))
            yield from drain(keep=1)
        yield from drain(keep=0)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        for file in queue:
            file.close()
