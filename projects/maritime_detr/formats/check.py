"""Checks a split's image files against its labels, so that no run fails hours in."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from PIL import ExifTags, Image

from ..core.errors import InputError
from ..core.images import read_image
from .records import Fault, ImageRecord, LabelSet

_END_MARKS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a whole JPEG and a whole PNG


def read_size(path: Path) -> tuple[int, int]:
    """The upright height and width. Only a file that does not end as it should is decoded."""
    try:
        with path.open("rb") as file, Image.open(file) as image:
            width, height = image.size
            # PNG's own getexif() would decode the pixels.
            turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            file.seek(-8, os.SEEK_END)
            if file.read().endswith(_END_MARKS):
                return (width, height) if turned else (height, width)
    except (OSError, Image.DecompressionBombError):
        pass  # decoding has the last word, and names the cause
    height, width = read_image(path).shape[:2]
    return height, width


def _check_image(record: ImageRecord) -> Fault | None:
    if not record.path.is_file():
        return Fault("missing image", str(record.path), fatal=True)
    try:
        height, width = read_size(record.path)
    except InputError:
        return Fault("unreadable or cut-short image", str(record.path), fatal=True)
    if (height, width) != record.size_hw:
        sizes = f"is {width}x{height}, labelled as {record.size_hw[1]}x{record.size_hw[0]}"
        return Fault("image of another size than its labels", f"{record.path} {sizes}", fatal=True)
    return None


def find_faults(labels: LabelSet) -> list[Fault]:
    """The faults that reading found, and those of the image files."""
    if not labels.images and not labels.faults:
        return [Fault("split without images", str(labels.source), fatal=True)]
    return [*labels.faults, *filter(None, map(_check_image, labels.images))]


def nothing_to_learn(labels: LabelSet) -> str | None:
    """Why a split cannot serve for training or validation, if it cannot."""
    if not labels.images or any((im.xywh[~im.crowd, 2:] > 1).all(1).any() for im in labels.images):
        return None
    if not labels.labelled:
        return f"no labels were found for images such as {labels.images[0].path}"
    return f"{labels.source} has no object of over one pixel that is not marked as ignored"


def summarise(faults: Iterable[Fault]) -> list[str]:
    """One line for each kind of fault, with a count and the first place."""
    places = defaultdict(list)
    for fault in faults:
        places[fault.kind].append(fault.where)
    return [
        f"{kind}: {where[0]}" + (f" and {len(where) - 1} more" if len(where) > 1 else "")
        for kind, where in places.items()
    ]


def refuse_fatal(faults: Iterable[Fault], subject: object) -> None:
    """Raises if any of the faults is fatal."""
    if fatal := summarise(fault for fault in faults if fault.fatal):
        raise InputError(f"{subject} cannot be used: {'; '.join(fatal)}; check-data lists them all")
