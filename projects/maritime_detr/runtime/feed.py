"""Gives the frames of many sources in order, decoding ahead while the network runs."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from ..core.images import read_image
from .sources import Source
from .video import Frame, read_video

_AHEAD = 4  # files


def _frames_of(source: Source) -> Iterator[Frame]:
    yield from read_video(source.origin) if source.moves else [Frame(read_image(source.origin))]


def _prefetched(pool: ThreadPoolExecutor, frames: Iterator[Frame]) -> Iterator[Frame]:
    """The same frames. The first is decoded at once, and each other while the last is in use."""
    first = pool.submit(next, frames, None)

    def following() -> Iterator[Frame]:
        coming = first
        while frame := coming.result():
            coming = pool.submit(next, frames, None)
            yield frame

    return following()


def feed(
    sources: Sequence[Source], connect: Callable[[str], Iterable[Frame]]
) -> Generator[tuple[Source, Iterator[Frame]], None, None]:
    """Each source with its frames, which raise InputError where it cannot be read."""
    with ThreadPoolExecutor(_AHEAD) as pool:
        opened = (
            (source, _prefetched(pool, _frames_of(source)))
            if isinstance(source.origin, Path)
            else (source, iter(connect(source.origin)))
            for source in sources
        )
        queue = deque(islice(opened, _AHEAD))
        while queue:
            yield queue.popleft()
            queue.extend(islice(opened, 1))
