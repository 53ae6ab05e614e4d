"""Gives the frames of many sources in order, decoding ahead while the network runs."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.images import is_stack, open_header, read_image
from .sources import Source
from .video import Frame, read_video

WAITING_BYTES = 2**28
"""The most that waits to be searched, and again to be drawn, unless one frame is more."""

_AHEAD = 4  # files


def _decoded_bytes(source: Source) -> int:
    """Of a photo, by its header; otherwise 0."""
    with suppress(OSError, InputError):
        if not source.moves:
            with open_header(source.origin) as image:
                return 3 * image.width * image.height
    return 0


def _frames_of(source: Source) -> Iterator[Frame]:
    if source.moves:
        yield from read_video(source.origin)
        return
    yield Frame(read_image(source.origin))
    if is_stack(source.origin):
        raise InputError(f"{source} holds several pictures, and only the first was read")


def feed(
    sources: Sequence[Source],
    connect: Callable[[str], Iterable[Frame]],
    notify: Callable[[str], None],
    skipped: list[Source],
) -> Generator[tuple[Source, Iterator[Frame]], None, None]:
    """Each source with its frames.

    A file that cannot be read, or not to its end, is told to `notify` and added to `skipped`.
    """

    def prefetched(source: Source) -> Iterator[Frame]:
        """The first is decoded at once, and each other while the last is in use."""
        frames = _frames_of(source)
        coming = [pool.submit(next, frames, None)]

        def following() -> Iterator[Frame]:
            try:
                while frame := coming.pop().result():
                    coming.append(pool.submit(next, frames, None))
                    yield frame
            except InputError as error:
                notify(f"skipped: {error}")
                skipped.append(source)

        return following()

    queue: deque[tuple[Source, Iterator[Frame], int]] = deque()
    with ThreadPoolExecutor(_AHEAD) as pool:
        for source in sources:
            frames = (
                prefetched(source)
                if isinstance(source.origin, Path)
                else iter(connect(source.origin))
            )
            queue.append((source, frames, _decoded_bytes(source)))
            # One always waits behind the one that is in use.
            while len(queue) > 1 and (
                len(queue) >= _AHEAD or sum(size for *_, size in queue) > WAITING_BYTES
            ):
                yield queue.popleft()[:2]
        while queue:
            yield queue.popleft()[:2]
