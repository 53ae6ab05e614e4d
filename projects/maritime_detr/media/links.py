"""Knows each kind of live video link, and how FFmpeg must open it."""

import os
import re
import shutil
import socket
import sys
from pathlib import Path
from subprocess import run
from typing import NamedTuple

from ..core.errors import InputError
from ..core.files import read_text
from ..core.sockets import ANYWHERE, Endpoint, bound_socket, endpoint_of, own_hosts

SCHEMES = ("rtsp", "rtsps", "rtmp", "udp", "srt")

_DEVICE = re.compile(r"device:(?P<name>.+)|/dev/(video\d+|v4l/.+)")
_DEVICE_FORMATS = {"darwin": "avfoundation", "win32": "dshow"}
_RTMP_PORT, _RTMP_PATH = 1935, "/live/drone"
_SILENCE_S, _HANDSHAKE_S = 5.0, 10.0
# A sender over UDP that restarts may be taken for old packets, until the port is opened anew.
_UDP_SILENCE_S = 2.0
_UDP_BUFFER = str(2**23)  # bytes; a key frame comes all at once
_QUICK = {"analyzeduration": "100000", "fpsprobesize": "0"}  # microseconds and frames


class Link(NamedTuple):
    """FFmpeg's address, format and options for a stream.

    Attributes:
        listens: Where the stream is sent to us. Without it, we fetch the stream.
        silence_s: How long a connection may be silent before it is opened anew.
        open_s: How long opening it may take, if that is longer.
        instead: The options to try if these fail.
        relay: The command that receives the stream and prints it, if PyAV cannot.
    """

    address: str
    format: str | None
    options: dict[str, str]
    listens: Endpoint | None = None
    silence_s: float = _SILENCE_S
    open_s: float = 0.0
    instead: dict[str, str] | None = None
    relay: tuple[str, ...] = ()

    def check_port(self) -> None:
        """Raises InputError unless we can listen where the link says. FFmpeg hides the cause."""
        if self.listens and not self.listens.is_group:
            kind = socket.SOCK_STREAM if self.listens.scheme == "rtmp" else socket.SOCK_DGRAM
            bound_socket(self.listens, kind).close()

    def invitation(self) -> str | None:
        """Tells where to send the stream. Any RTMP path is taken, and the user's may be secret."""
        if not (where := self.listens):
            return None
        hosts = (own_hosts() if where.host in ANYWHERE else []) or [where.host]
        path, verb = _RTMP_PATH, "type this address into the controller:"
        if where.scheme != "rtmp":
            path, verb = "", "send it to"
        addresses = " or ".join(f"{where._replace(host=host)}{path}" for host in hosts)
        local = "\nOnly this computer can reach that. For other devices, listen on 0.0.0.0."
        return f"Waiting for video; {verb} {addresses}" + local * where.is_loopback


def is_stream(name: str) -> bool:
    """Returns whether a name is a live link's: an address, an SDP file or a capture device."""
    starts = tuple(f"{scheme}://" for scheme in SCHEMES)
    return name.lower().startswith(starts) or _is_sdp(name) or bool(_DEVICE.fullmatch(name))


def _is_sdp(name: str) -> bool:
    return name.lower().endswith(".sdp") and "://" not in name


def _only_at(where: Endpoint) -> dict[str, str]:
    """Returns the options for UDP. Left alone, FFmpeg would listen on every address."""
    local = {} if where.is_group else {"localaddr": where.host}
    return _QUICK | local | {"buffer_size": _UDP_BUFFER}


def _rtp(path: Path) -> Link:
    text = read_text(path, "replace")
    host = re.search(r"^\s*c=IN IP[46] ([^\s/]+)", text, re.M)
    port = re.search(r"^\s*m=video (\d+)", text, re.M)
    if not (host and port and 0 < int(port[1]) < 2**16):
        raise InputError(f"{path} needs the lines 'c=IN IP4 HOST' and 'm=video PORT RTP/AVP 96'")
    where = Endpoint("rtp", host[1], int(port[1]))
    # It is handed over as text, since FFmpeg reads neither UTF-16 nor a byte order mark.
    described = "data:application/sdp," + "\n".join(map(str.strip, text.splitlines())) + "\n"
    options = {"protocol_whitelist": "data,rtp,udp", "allowed_media_types": "video"}
    options["probesize"] = "32"  # the file names the codec, so the first packet is enough
    return Link(described, "sdp", _only_at(where) | options, where, _UDP_SILENCE_S)


def _device(name: str) -> Link:
    """HDMI adapters give their full rate only as Motion JPEG, which can also be recorded."""
    kind = _DEVICE_FORMATS.get(sys.platform, "v4l2")
    if kind != "v4l2":
        return Link(f"video={name}" if kind == "dshow" else name, kind, {"framerate": "30"})
    path = f"/dev/video{name}" if name.isdigit() else name
    if not os.path.exists(path):
        raise InputError(f"no capture device at {path}")
    return Link(path, kind, {"input_format": "mjpeg"}, instead={})


def _srt(where: Endpoint, query: str) -> Link:
    """PyAV's builds have no SRT, so FFmpeg's program hands it the bytes."""
    program = shutil.which("ffmpeg")
    if (
        not program
        or b"srt" not in run([program, "-protocols"], capture_output=True).stdout.split()
    ):
        raise InputError("SRT needs the program ffmpeg, built with SRT; install it, or use udp://")
    waits = "-timeout", f"{_SILENCE_S * 1e6:.0f}", "-listen_timeout", f"{_SILENCE_S * 1e6:.0f}"
    source = *waits, "-f", "data", "-raw_packet_size", "1316", "-i", f"{where}?{query}"
    copy = "-map", "0", "-c", "copy", "-flush_packets", "1", "-f", "data", "-"
    relay = program, "-nostdin", "-v", "quiet", "-probesize", "32", *source, *copy
    listens = where if "mode=listener" in query.split("&") else None
    return Link(str(where), "mpegts", _QUICK, listens, relay=relay)


def link_of(name: str) -> Link:
    """Returns the link for a name that `is_stream`, or raises InputError with what it lacks."""
    if device := _DEVICE.fullmatch(name):
        return _device(device["name"] or name)
    if _is_sdp(name):
        return _rtp(Path(name))
    scheme, _, rest = name.partition("://")
    address = f"{(scheme := scheme.lower())}://{rest}"
    if scheme.startswith("rtsp"):
        # TCP is tried first, since over UDP a lost packet smears the picture.
        options = _QUICK | {"allowed_media_types": "video", "buffer_size": _UDP_BUFFER}
        return Link(address, None, options | {"rtsp_flags": "prefer_tcp"})
    if scheme == "rtmp":
        where = endpoint_of(address, [scheme], "an RTMP address", _RTMP_PORT)
        # Its sound may come before its video, and a controller takes its time to begin.
        options = _QUICK | {"analyzeduration": "500000", "listen": "1", "timeout": "1"}
        return Link(f"{where}{_RTMP_PATH}", "flv", options, where, open_s=_HANDSHAKE_S)
    bare, _, query = address.replace("//@", "//").partition("?")
    where = endpoint_of(bare, [scheme], f"a stream over {scheme.upper()}")
    if scheme == "srt":
        return _srt(where, query)
    options = _only_at(where) | {"overrun_nonfatal": "1"}
    return Link(f"{where}?{query}", "mpegts", options, where, _UDP_SILENCE_S)
