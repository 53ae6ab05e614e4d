"""Reads and writes a ground station's .tlog: MAVLink packets, each after the time that it came."""

import mmap
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ..fix import Recording
from .conventions import Ids
from .mavlink import READ, dialect
from .mavlink_aircraft import Network, joined

_MOST_BYTES = 10**9  # some ten hours over a quick link
# Microseconds of Unix time up to the year 2100, and a packet's header in either version.
_ENTRY = re.compile(
    rb"(?P<time>\0[\0-\x0e].{6})"
    rb"(?:\xfe(?P<size>.)...(?P<id>.)|\xfd(?P<size2>.)(?P<flags>[\0\1]).{4}(?P<id2>...))",
    re.S,
)


def log_entry(message: Any, utc_s: float) -> bytes:
    """Returns a message as a log holds it. The time's last two bits number the link."""
    return (round(utc_s * 1e6) & ~3).to_bytes(8) + bytes(message.get_msgbuf())


def _messages(data: mmap.mmap) -> Iterator[tuple[float, Any]]:
    """Yields the time and content of each intact message that is read.

    pymavlink's own reader decodes every message, which takes several times as long.
    """
    parser, at = dialect.MAVLink(None), 0
    while entry := _ENTRY.search(data, at):
        signature = dialect.MAVLINK_SIGNATURE_BLOCK_LEN * (entry["flags"] == b"\1")
        end = entry.end() + (entry["size"] or entry["size2"])[0] + 2 + signature
        at = entry.start() + 1
        if int.from_bytes(entry["id"] or entry["id2"], "little") not in READ:
            at = end if _ENTRY.match(data, end) else at
            continue
        with suppress(dialect.MAVError):
            message = parser.decode(bytearray(data[entry.end("time") : end]))
            at = end
            yield int.from_bytes(entry["time"]) / 1e6, message


def read_tlog(path: Path, mount: str, ids: Ids) -> Recording:
    """Reads a log, whose times count from its first message."""
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise InputError(f"{path} has {size / 1e9:.1f} GB, over the limit of 1 GB for a .tlog")
    network, began_s = Network(mount, ids), None
    if size:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for time_s, message in _messages(data):
                began_s = time_s if began_s is None else began_s
                network.take(message, time_s - began_s)
    try:
        records = network.records()
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not records or began_s is None:
        raise InputError(f"{path} holds no aircraft's position in MAVLink")
    notices = (f"{path}: {records.notice}",) if records.notice else ()
    fixes = joined(records, records.utc_s or began_s)
    return Recording(fixes, notices, began=datetime.fromtimestamp(began_s, UTC))
