"""Expands the names that the user gave into photos, videos and streams."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..core.addresses import without_secrets
from ..core.errors import InputError, some_of
from ..core.events import Loss, Notice
from ..core.images import IMAGE_SUFFIXES, files_under, is_drawing
from .frame import Source
from .links import SCHEMES, is_stream, link_of
from .video import VIDEO_SUFFIXES

_READ = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_JPEG = {".jpg", ".jpeg", ".jfif"}
_RAW = ".dng .raw .arw .sr2 .cr2 .cr3 .crw .nef .nrw .orf .raf .rw2 .pef .srw .gpr .3fr .iiq .x3f"
_HEIC = ".heic .heif .hif"
_TWINS = {*_RAW.split(), *_HEIC.split()}  # a camera writes these beside a JPEG of the same picture
_REASONS = {
    _RAW: "raw photos are not read; export it as a JPEG or TIFF",
    _HEIC: "HEIC photos are not read; export it as a JPEG",
    ".avif .jxl .jp2 .j2k .gif .exr .hdr .psd .tga .pgm .ppm .pnm .mpo .ntf .nitf": (
        "pictures of its format are not read; export it as a JPEG or PNG"
    ),
    ".insv .insp .360 .osv": "360° footage is not read; export a flat view as an MP4 or JPEG",
    ".seq .csq .fff .ats .ravi .tmc": (
        "radiometric recordings are not read; export it as an MP4 or TIFF with the camera's program"
    ),
    ".braw .r3d .crm .ari .dav .ogv .vob .rm .rmvb .dv .y4m .yuv .mjpg .mjpeg .ivf": (
        "videos of its format are not read; convert it to MP4"
    ),
}
_UNREAD = {suffix: why for suffixes, why in _REASONS.items() for suffix in suffixes.split()}
# Labels, logs and a camera's own previews. Anything else may be footage, and is named.
_NOT_FOOTAGE = {
    *(".txt", ".json", ".xml", ".yaml", ".yml", ".names", ".labels", ".cache"),
    *(".srt", ".csv", ".tsv", ".log", ".tlog", ".xmp", ".mrk", ".bin", ".nav", ".obs", ".rtk"),
    *(".lrf", ".lrv", ".thm", ".scr"),
    *("", ".md", ".db", ".ini", ".html", ".geojson", ".kml", ".gpx", ".jsonl", ".lock"),
}


def natural_order(path: Path) -> list[list[str | int]]:
    """Returns a key that sorts 9.jpg before 10.jpg."""
    parts = (re.split(r"([0-9]+)", part.casefold()) for part in path.parts)
    return [[int(run) if i % 2 else run for i, run in enumerate(runs)] for runs in parts]


def _stem(path: Path) -> tuple[Path, str]:
    return path.absolute().parent, path.stem.casefold()


def _source(path: Path, relative: Path) -> Source:
    return Source(path, "video" if path.suffix.lower() in VIDEO_SUFFIXES else "photo", relative)


def _is_ours(path: Path) -> bool:
    with suppress(OSError):  # reading it will name the cause
        return is_drawing(path)
    return False


class _Finder:
    """Sorts files into footage, losses, our own drawings and unknown files."""

    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}  # by real path
        self.losses: dict[Path, str] = {}
        self.drawings: dict[Path, None] = {}
        self.unknown: dict[Path, None] = {}
        self.others: dict[Path, None] = {}  # named, but no footage

    def add_file(self, path: Path, relative: Path) -> None:
        if cause := _UNREAD.get(path.suffix.lower()):
            self.losses[path] = cause
        else:
            self.sources.setdefault(os.path.realpath(path), _source(path, relative))

    def add_folder(self, folder: Path) -> None:
        errors: list[OSError] = []
        files = [p for p in files_under(folder, errors.append) if not p.name.startswith(".")]
        for error in errors:
            self.losses[Path(error.filename)] = f"the folder cannot be read ({error.strerror})"
        footage = [self._sort(path, folder) for path in sorted(files, key=natural_order)]
        if not errors and not any(footage):
            ours = " but our own drawings" * any(p in self.drawings for p in files)
            raise InputError(f"{folder} holds no image or video{ours} ({' '.join(sorted(_READ))})")

    def _sort(self, path: Path, folder: Path) -> bool:
        """Files a path away, and returns whether it is or may be footage."""
        suffix = path.suffix.lower()
        try:
            regular = stat.S_ISREG(path.stat().st_mode)
        except OSError as error:
            self.losses[path] = (
                f"it is a broken link to {os.readlink(path)}; restore that or remove the link"
                if os.path.islink(path)
                else f"it cannot be read ({error.strerror})"
            )
            return True
        if regular and suffix in _READ and _is_ours(path):
            self.drawings[path] = None
        elif regular and (suffix in _READ or suffix in _UNREAD):
            self.add_file(path, path.relative_to(folder))
            return True
        elif suffix not in _NOT_FOOTAGE:
            self.unknown[path] = None
        return False

    def events(self) -> Iterator[Loss | Notice]:
        paths = (Path(source.origin) for source in self.sources.values())
        jpegs = {_stem(path) for path in paths if path.suffix.lower() in _JPEG}
        for path, cause in self.losses.items():
            if path.suffix.lower() not in _TWINS or _stem(path) not in jpegs:
                yield Loss(str(path), cause)
        if self.others:
            yield Notice(f"left out, as they are not footage: {some_of(self.others)}")
        if self.unknown:
            yield Notice(f"not searched, as their format is not known: {some_of(self.unknown)}")
        if drawings := [p for p in self.drawings if os.path.realpath(p) not in self.sources]:
            yield Notice(f"left out, as maritime-detr drew them: {some_of(drawings)}")


def find_sources(
    names: Iterable[str | os.PathLike[str]],
) -> tuple[list[Source], list[Loss | Notice]]:
    """Returns the named files and streams and the footage in the named folders, each once.

    The second list tells of what will not be searched. If all the footage is of formats that are
    not read, the first is empty.

    Raises:
        InputError: A name does not exist, a folder holds no footage, or a stream is not alone.
    """
    given = list(dict.fromkeys(os.fspath(name) for name in names))
    if any(map(is_stream, given)):
        if len(given) > 1:
            raise InputError("a stream does not wait for other sources; give it its own command")
        link_of(given[0])  # refuses a faulty one now
        return [Source(given[0], "stream", Path("stream"))], []
    finder = _Finder()
    for name in given:
        if os.path.isdir(name):
            finder.add_folder(Path(name))
        elif os.path.exists(name) and Path(name).suffix.lower() in _NOT_FOOTAGE - {""}:
            finder.others[Path(name)] = None  # as DJI_0042.* names its subtitles too
        elif os.path.exists(name):
            finder.add_file(Path(name), Path(Path(name).name))
        elif re.match(r"\w\w+:/|rtsps?:", name, re.I) or "://" in name:
            kinds = f"{', '.join(SCHEMES)} addresses, SDP files for RTP, and capture devices"
            raise InputError(f"the streams that are read are {kinds}; not {without_secrets(name)}")
        else:
            raise InputError(f"no image, video or folder at {name}")
    if finder.others and not (finder.sources or finder.losses):
        raise InputError(f"{some_of(finder.others)} is no image or video")
    return list(finder.sources.values()), list(finder.events())
