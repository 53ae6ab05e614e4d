"""Runs the page's server in a background thread."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import waitress

from ..core.sockets import ANYWHERE, Endpoint, bound_socket, own_hosts
from ..inference.console import warn
from .app import make_app
from .archive import Archive
from .desk import Desk
from .scribe import Scribe
from .watch import Watch

_THREADS = 8


@contextmanager
def serving(
    archive: Archive, host: str, port: int, tiles: str | None = None, watch: Watch | None = None
) -> Iterator[list[str]]:
    """Serves a survey within the context, and yields its addresses. Port 0 picks a free port."""
    where = Endpoint("http", host, port)
    token = None if where.is_loopback else secrets.token_hex(8)
    app = make_app(Desk(archive), watch, token, tiles)
    with (
        bound_socket(where, socket.SOCK_STREAM) as listener,
        closing(Scribe(archive, warn, lambda: bool(watch and not watch.ended))),
    ):
        logging.getLogger("waitress.queue").disabled = True  # it warns of every wait for a thread
        server = waitress.create_server(app, sockets=[listener], threads=_THREADS)
        thread = threading.Thread(target=server.run, name="review page", daemon=True)
        thread.start()
        hosts = (own_hosts() if host in ANYWHERE else []) or [host]
        ends = (Endpoint("http", each, listener.getsockname()[1]) for each in hosts)
        try:
            yield [f"{each}/" + f"?token={token}" * bool(token) for each in ends]
        finally:
            server.task_dispatcher.shutdown()  # which lets a verdict that is being written end
            server.trigger.pull_trigger(lambda: waitress.wasyncore.close_all(server._map))
            thread.join()
            archive.footage.close()
