"""Decodes a JPEG and says whether it is damaged, which OpenCV only prints and Pillow hides."""

import re
from contextlib import suppress

import cv2
import numpy as np
import simplejpeg

START, END = b"\xff\xd8\xff", b"\xff\xd9"
DAMAGED, CUT_SHORT = "it is damaged", "it is cut short"

_SCAN = 0xDA
_NEEDED = {*range(0xC0, 0xE0), 0xEE}  # tables, sizes and Adobe's colour transform
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.S)
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_MOST_LEFT_OVER = 8  # bytes; some cameras round the data up to whole words


def _split(data: bytes) -> tuple[bytes, bytes]:
    """Returns the header without its metadata, and the coded picture.

    libjpeg stops at its first complaint, so a harmless one about the header would hide damage.
    """
    header, position = START[:2], 2
    while found := _SEGMENT.search(data, position):
        kind, position = found[1][0], found.start(2) + max(2, int.from_bytes(found[2], "big"))
        if kind in _NEEDED:
            header += data[found.start() : position]
        if kind == _SCAN:
            if not re.search(rb"\xff[\xc2\xc3\xca]\x00\x11", header):
                header = header[:-3] + b"\x00\x3f\x00"  # some phones leave these zero
            return header, data[position:]
    raise ValueError("no picture follows the header")


def _decode(data: bytes, strict: bool) -> np.ndarray:
    grey = simplejpeg.decode_jpeg_header(data, strict=strict)[2] == "Gray"
    pixels = simplejpeg.decode_jpeg(
        data, "GRAY" if grey else "BGR", fastdct=False, fastupsample=False, strict=strict
    )
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if grey else pixels


def _is_padding(complaint: str, coded: bytes) -> bool:
    """Returns whether libjpeg only complains of padding before the end marker."""
    if not (found := _LEFT_OVER.search(complaint)):
        return False
    return not any(coded.partition(END)[0][-int(found[1]) :][:-_MOST_LEFT_OVER])


def decode_jpeg(data: bytes) -> tuple[np.ndarray, str]:
    """Returns the BGR pixels as they are stored, and what is wrong with them, if anything.

    Raises:
        ValueError: No pixels can be decoded.
    """
    with suppress(ValueError):
        return _decode(data, strict=True), ""
    header, coded = _split(data)
    try:
        return _decode(header + coded + END, strict=True), ""
    except ValueError as error:
        complaint = str(error)
    fault = "" if _is_padding(complaint, coded) else DAMAGED if END in coded else CUT_SHORT
    try:
        return _decode(header + coded + END, strict=False), fault
    except ValueError:  # damage that looks like a marker
        return _decode(header + _MARKER.split(coded, 1)[0] + END, strict=False), fault or DAMAGED
