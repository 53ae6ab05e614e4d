"""Finds the damage that FFmpeg decodes without complaint, above all in H.264 and HEVC.

These formats have no checksum, and almost any bytes decode to some picture. But an intact slice
ends exactly where its data does and fills its part of the picture, and a damaged one hardly ever.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import PictureType

_START_CODE = b"\0\0\1"
_FILLS = (bytes(64), b"\xff" * 512)  # as failed storage reads
_LONG_FILLS = (bytes(1024), b"\xff" * 1024)
_UNPADDED = {"vp8", "vp9", "libdav1d", "wmv1", "wmv2", "wmv3", "flv", "mpeg4"}
_TAIL = 128  # bytes
_NOISE = bytes(range(37, 37 + _TAIL))
_PADDING = re.compile(rb"^(?:\x03\0\0)*")  # what may follow a slice's data, read backwards
_MOST_HEADERS = 64
_MOST_KEPT = 2**27  # bytes of packets since the last key frame
_MOST_REPLAYS = 2  # between two key frames
_POOL = 12  # more pictures than a decoder keeps spare


class Role(NamedTuple):
    """What other pictures need of a packet.

    Attributes:
        starts_afresh: No later picture is predicted from an earlier one (it is an IDR picture).
        is_needed: It is a key frame, or holds settings for the decoder.
        is_reference: Pictures of its own layer may be predicted from it.
        layer: Its temporal layer in HEVC. Any picture may be needed by those of a higher one.
    """

    starts_afresh: bool
    is_needed: bool
    is_reference: bool
    layer: int


def _planes(picture: av.VideoFrame) -> list[np.ndarray]:
    """Returns each plane's bytes, a row of the picture to a row."""
    depth = (picture.format.components[0].bits + 7) // 8
    return [
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[
            :, : depth * plane.width
        ]
        for plane in picture.planes
    ]


def _same(first: av.VideoFrame, second: av.VideoFrame | None) -> bool:
    if second is None or second.is_corrupt != first.is_corrupt:  # a blank one conceals perfectly
        return False
    return all(map(np.array_equal, _planes(first), _planes(second)))


def _has_blank(picture: av.VideoFrame) -> bool:
    """Returns whether a picture in new memory was left partly unwritten.

    That part is 0 in all three planes, which is no colour that a camera records.
    """
    if len(picture.planes) < 3 or picture.format.is_rgb:
        return False
    height, width = picture.height // 8, picture.width // 8
    written = np.zeros((height, width), bool)
    for rows in _planes(picture):
        down, across = (8 * rows.shape[0] // picture.height, 8 * rows.shape[1] // picture.width)
        written |= rows[: height * down : down, : width * across].reshape(height, width, -1).any(2)
    return not written.all()


class Bitstream:
    """Checks the packets of one track, in the order of decoding, and the pictures made of them."""

    def __init__(self, decoder: av.VideoCodecContext) -> None:
        self._codec, self._extradata = decoder.name, decoder.extradata
        self._headers: dict[bytes, None] = {}  # the parameter sets that came in packets
        self._since_key: dict[int, list[bytes]] = {}  # each packet's units, by serial
        self._before_key: dict[int, list[bytes]] = {}  # whose pictures may still be to come
        self._kept = self._replays = 0
        self._corners: dict[int, bytes] = {}  # of the last picture at each address in memory
        self._last_corner = b""
        self._spoilt: dict[int, av.VideoFrame | None] = {}  # see `_spoil`, by serial

    def role(self, packet: av.Packet) -> Role | None:
        """Returns what other pictures need of a packet, if that can be told."""
        units = self._split(bytes(packet)) if self._codec in ("h264", "hevc") else None
        if not units or not (slices := [unit for unit in units if self._is_slice(unit)]):
            return None
        settings = packet.has_sidedata("new_extradata") or any(map(self._is_header, units))
        needed, first = packet.is_keyframe or settings, slices[0]
        if self._codec == "h264":
            return Role(first[0] & 31 == 5, needed, first[0] >> 5 > 0, 0)
        kind = first[0] >> 1
        return Role(kind in (19, 20), needed, kind > 14 or kind % 2 == 1, (first[1] & 7) - 1)

    def packet_is_damaged(self, packet: av.Packet, serial: int) -> bool:
        """Returns whether a packet was overwritten. A key frame is decoded to find out."""
        if self._codec not in ("h264", "hevc"):
            return self._codec in _UNPADDED and any(f in bytes(packet) for f in _LONG_FILLS)
        if packet.has_sidedata("new_extradata"):
            self._extradata, self._headers = bytes(packet.get_sidedata("new_extradata")), {}
        if (units := self._split(bytes(packet))) is None:
            return True
        self._remember(packet, serial, units)
        slices = [unit for unit in units if self._is_slice(unit)]
        if any(fill in unit for unit in slices for fill in _FILLS):
            return True
        if packet.is_keyframe and slices and self._codec == "h264":
            self._spoilt = dict([*self._spoilt.items()][-_POOL:]) | {serial: self._spoil(slices)}
            return False
        return bool(packet.is_keyframe and slices) and self._misreads(slices)

    def picture_is_damaged(self, picture: av.VideoFrame, serial: int) -> bool:
        """Returns whether the decoder concealed part of a picture, or left it unwritten.

        The HEVC decoder does the latter in silence, and the last corner then still shows what its
        memory held before. An intact picture can look so too, so it is decoded again to be sure.
        """
        if _same(picture, self._spoilt.pop(serial, None)):
            return picture.pict_type == PictureType.I or picture.is_corrupt
        if picture.is_corrupt or self._codec != "hevc":
            return picture.is_corrupt
        corner, address = _planes(picture)[0][-4:, -64:].tobytes(), picture.planes[0].buffer_ptr
        stale = corner != self._last_corner and corner == self._corners.get(address, bytes(256))
        self._corners[address] = self._last_corner = corner
        if not stale or self._replays >= _MOST_REPLAYS:
            return False
        self._replays += 1
        group = self._since_key if serial in self._since_key else self._before_key
        return serial in group and self._replay_has_blank(group, serial)

    @property
    def _length_size(self) -> int:
        """The size of the number before each unit, or 0 where start codes part them."""
        header, place = self._extradata or b"", 4 if self._codec == "h264" else 21
        return 1 + (header[place] & 3) if len(header) > place and header[0] == 1 else 0

    def _split(self, data: bytes) -> list[bytes] | None:
        """Returns a packet's units (slices and headers), or None if their lengths are wrong."""
        parts, end, size = [], 0, self._length_size
        if not size:
            parts = data.split(_START_CODE)[1:]
        while size and end + size < len(data):
            start = end + size
            end = start + int.from_bytes(data[end:start], "big")
            if end == start and parts and not data[end:].strip(b"\0"):
                break  # padding
            if not start < end <= len(data):
                return None
            parts.append(data[start:end])
        return [unit for part in parts if len(unit := part.rstrip(b"\0")) > 1]

    def _is_slice(self, unit: bytes) -> bool:
        """Returns whether a unit is part of the picture, and not of a second view or layer."""
        if self._codec == "h264":
            return 1 <= unit[0] & 31 <= 5
        return unit[0] >> 1 < 32 and not unit[0] & 1 and unit[1] < 8

    def _is_header(self, unit: bytes) -> bool:
        return unit[0] & 31 in (7, 8) if self._codec == "h264" else unit[0] >> 1 in (32, 33, 34)

    def _remember(self, packet: av.Packet, serial: int, units: list[bytes]) -> None:
        """Keeps what a new decoder needs to decode this packet again."""
        for unit in filter(self._is_header, units):
            self._headers.pop(unit, None)
            self._headers[unit] = None
        self._headers = dict.fromkeys(list(self._headers)[-_MOST_HEADERS:])
        if packet.is_keyframe:
            self._before_key, self._since_key = self._since_key, {}
            self._kept = self._replays = 0
        self._kept += packet.size
        if self._codec == "hevc" and self._kept < _MOST_KEPT:
            self._since_key[serial] = units

    def _new_decoder(self) -> av.VideoCodecContext:
        decoder = av.CodecContext.create(self._codec, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.extradata, decoder.thread_count = self._extradata, 1
        if self._codec == "hevc":  # H.264's pictures are compared with the main decoder's
            decoder.options = {"skip_loop_filter": "all", "flags2": "+ignorecrop"}
        return decoder

    def _join(self, units: list[bytes], serial: int = 0) -> av.Packet:
        size = self._length_size
        data = b"".join((len(u).to_bytes(size, "big") if size else _START_CODE) + u for u in units)
        packet = av.Packet(len(data))
        packet.update(data)
        packet.pts = serial
        return packet

    def _decode_alone(self, slices: list[bytes]) -> av.VideoFrame | None:
        """Returns the picture that a new decoder makes of the slices, if it makes just one."""
        decoder, pictures = self._new_decoder(), []
        with suppress(av.FFmpegError):
            pictures = [*decoder.decode(self._join([*self._headers, *slices])), *decoder.decode()]
        return pictures[0] if len(pictures) == 1 else None

    def _misreads(self, slices: list[bytes]) -> bool:
        """Returns whether HEVC's decoder stops before or after the end of a key frame's data."""
        plain = self._decode_alone(slices)
        if plain is None or plain.pict_type != PictureType.I:
            return False  # it needs other pictures, and is left to the main decoder
        if _has_blank(plain) or not _same(plain, self._decode_alone([s + _NOISE for s in slices])):
            return True
        return _same(plain, self._spoil(slices))

    def _spoil(self, slices: list[bytes]) -> av.VideoFrame | None:
        """Decodes a key frame with noise for its last bytes, which changes it unless damaged."""
        last = _PADDING.sub(b"", slices[-1][::-1])[::-1]
        if len(last) < 4 * _TAIL:
            return None
        return self._decode_alone([*slices[:-1], last[:-_TAIL] + _NOISE])

    def _replay_has_blank(self, group: dict[int, list[bytes]], serial: int) -> bool:
        """Decodes from a key frame up to a picture, and returns whether that is left unwritten."""
        decoder, headers = self._new_decoder(), list(self._headers)
        held: list[av.VideoFrame] = []  # so that the decoder has no used memory left
        with suppress(av.FFmpegError):
            for each in filter(group.__contains__, range(min(group), serial + 1)):
                pictures = decoder.decode(self._join([*headers, *group[each]], each))
                held += pictures if each > serial - _POOL else []
                headers = []
            held += decoder.decode()
        return any(picture.pts == serial and _has_blank(picture) for picture in held)
