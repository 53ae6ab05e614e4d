"""Options of the commands that show a survey in the browser."""

import argparse
import gc
import os
import sys
import threading
import time
import webbrowser
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...core.sockets import Endpoint
    from ...review.archive import Archive
    from ...review.watch import Watch


def add_footage(parser: argparse.ArgumentParser) -> None:
    """Adds where moved footage is."""
    parser.add_argument(
        "--footage",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="where the survey's photos and videos are, if they have moved; it can be repeated",
    )


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"{text} is not a port")
    return int(text)


def add_page(parser: argparse.ArgumentParser) -> None:
    """Adds where the page is served, and what it shows."""
    add = parser.add_argument_group("the page").add_argument
    add("--host", help="0.0.0.0 lets in other devices, by a token; default: this computer alone")
    add("--port", type=_port, metavar="N", help="default: any free one")
    add("--tiles", metavar="ADDRESS", help="map tiles, as https://HOST/{z}/{x}/{y}.png")
    add("--no-browser", action="store_true", default=None, help="only print the address")


def add_cot(parser: argparse.ArgumentParser) -> None:
    """Adds ATAK's addresses."""
    parser.add_argument(
        "--cot",
        action="append",
        default=[],
        metavar="ADDRESS",
        help="send contacts to ATAK at udp://HOST:PORT or tcp://HOST:PORT; it can be repeated",
    )


@contextmanager
def page(
    args: argparse.Namespace, archive: "Archive", watch: "Watch | None" = None
) -> Iterator[None]:
    """Serves the page meanwhile. For someone at a terminal, it also opens the browser."""
    from ...review.server import serving

    with serving(archive, args.host or "127.0.0.1", args.port or 0, args.tiles, watch) as addresses:
        print(f"The page is at {' or '.join(addresses)}", flush=True)
        # Without a display, a browser of text would take over the terminal.
        screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}
        if screen and sys.stdout.isatty() and not args.no_browser:
            threading.Thread(target=webbrowser.open, args=addresses[:1], daemon=True).start()
        yield


def stay(archive: "Archive", cot: Sequence["Endpoint"]) -> None:
    """Waits for Ctrl-C or SIGTERM, and meanwhile keeps ATAK up to date with the verdicts."""
    from ...inference.console import Warnings
    from ...inference.loop import run
    from ...survey.outputs.cot_sender import CotSender

    def ticks() -> Generator[object]:
        print("Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(0.25)
            yield None

    # A verdict should wait neither for the writing of the files, nor for a long collection.
    sys.setswitchinterval(0.001)
    gc.freeze()
    survey_id = archive.findings().about["id"]
    senders = [CotSender(where, archive.board, survey_id) for where in cot]
    run(ticks(), lambda _: None, [*senders, Warnings()])
