"""Finds the damage in H.264 and HEVC that FFmpeg decodes without complaint.

These formats have no checksum, and almost any bytes decode to some picture. But an intact slice
ends exactly where its data does, and a damaged one hardly ever.
"""

import re
from contextlib import suppress

import av
import numpy as np

_START_CODE = b"\0\0\1"
_FILLS = (bytes(64), b"\xff" * 512)  # as failed storage reads
_TAIL = 128  # bytes
_NOISE = bytes(range(37, 37 + _TAIL))
_PADDING = re.compile(rb"(?:\x03\0\0)*")  # what may follow a slice's data, read backwards


class Bitstream:
    """Checks the packets of one H.264 or HEVC track. It passes those of any other codec."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._codec, self._extradata = stream.codec_context.name, stream.codec_context.extradata
        self._length_size = 0  # of the number before each unit, or 0 where start codes part them
        place = 4 if self._codec == "h264" else 21
        if self._extradata and self._extradata[0] == 1 and len(self._extradata) > place:
            self._length_size = 1 + (self._extradata[place] & 3)

    def is_damaged(self, packet: av.Packet) -> bool:
        """Returns whether a packet was overwritten. A key frame is decoded to find out."""
        if self._codec not in ("h264", "hevc"):
            return False
        if (units := self._split(bytes(packet))) is None:
            return True
        slices = [i for i, unit in enumerate(units) if self._is_slice(unit)]
        if any(fill in units[i] for i in slices for fill in _FILLS):
            return True
        return bool(packet.is_keyframe and slices) and self._misreads(units, slices)

    def _split(self, data: bytes) -> list[bytes] | None:
        """Returns a packet's units (slices and headers), or None if their lengths are wrong."""
        if not self._length_size:
            return [unit for part in data.split(_START_CODE)[1:] if (unit := part.rstrip(b"\0"))]
        units, end = [], 0
        while end + self._length_size < len(data):
            start = end + self._length_size
            end = start + int.from_bytes(data[end:start], "big")
            if end > len(data):
                return None
            if end == start:
                return None if not units or any(data[end:]) else units
            units.append(data[start:end])
        return units

    def _is_slice(self, unit: bytes) -> bool:
        return 1 <= unit[0] & 31 <= 5 if self._codec == "h264" else unit[0] >> 1 < 32

    def _decode(self, units: list[bytes]) -> av.VideoFrame | None:
        """Returns the picture that a new decoder makes of the units, if it makes one."""
        decoder = av.CodecContext.create(self._codec, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.extradata, decoder.thread_count = self._extradata, 1
        decoder.options = {
            "skip_loop_filter": "all",
            "flags2": "+ignorecrop",
            "apply_cropping": "0",
        }
        size = self._length_size
        data = b"".join((len(u).to_bytes(size, "big") if size else _START_CODE) + u for u in units)
        packet = av.Packet(len(data))
        packet.update(data)
        with suppress(av.FFmpegError, IndexError):
            return [*decoder.decode(packet), *decoder.decode(None)][0]
        return None

    def _misreads(self, units: list[bytes], slices: list[int]) -> bool:
        """Returns whether the decoder stops before the end of a key frame's data, or after it."""
        last = units[slices[-1]]
        last = last[: len(last) - _PADDING.match(last[::-1]).end()]
        plain = self._decode(units)
        if plain is None or plain.pict_type != 1:
            return False  # it needs other pictures, and is left to the main decoder
        pixels = _pixels(plain)
        if self._codec == "hevc":  # the H.264 decoder reports these two itself
            if _has_blank(plain):
                return True
            longer = [u + _NOISE if i in slices else u for i, u in enumerate(units)]
            if _pixels(self._decode(longer)) != pixels:
                return True
        if len(last) < 4 * _TAIL:
            return False
        altered = [*units[: slices[-1]], last[:-_TAIL] + _NOISE, *units[slices[-1] + 1 :]]
        return _pixels(self._decode(altered)) == pixels


def _rows(plane: av.video.plane.VideoPlane, picture: av.VideoFrame) -> np.ndarray:
    depth = (picture.format.components[0].bits + 7) // 8
    return np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : depth * plane.width]


def _pixels(picture: av.VideoFrame | None) -> list[bytes]:
    return [_rows(plane, picture).tobytes() for plane in picture.planes] if picture else []


def _has_blank(picture: av.VideoFrame) -> bool:
    """Returns whether the decoder left part of the picture unwritten.

    That part is 0 in all three planes, which is no colour that a camera records.
    """
    if len(picture.planes) < 3 or picture.format.is_rgb:
        return False
    height, width = picture.height // 16, picture.width // 16
    written = np.zeros((height, width), bool)
    for plane in picture.planes:
        rows = _rows(plane, picture)
        down, across = 16 * len(rows) // picture.height, 16 * rows.shape[1] // picture.width
        blocks = rows[: height * down, : width * across].reshape(height, down, width, across)
        written |= blocks.max(1).any(2)
    return not written.all()
