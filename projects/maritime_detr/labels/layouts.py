"""Chooses the reader for a data set's folder."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..core.memory import collector_paused
from . import afo, coco, visdrone, yolo
from .check import find_faults, refuse_fatal
from .folders import SPLIT_NAMES, split_paths
from .records import LabelSet, Reader, Splits

Root = str | os.PathLike[str]


class Named(NamedTuple):
    """A COCO file and an image folder that replace a split's own. Both are relative to the root."""

    file: Root | None = None
    images: Root | None = None

    @classmethod
    def of(cls, ann_file: Root | None, data_prefix: Mapping[str, Root] | None) -> "Named":
        """Returns the paths given as MMDetection's `ann_file` and `data_prefix`."""
        prefix = data_prefix or {}
        if not isinstance(prefix, Mapping) or prefix.keys() - {"img"}:
            raise InputError(f"data_prefix takes the form dict(img=FOLDER), not {data_prefix!r}")
        return cls(ann_file, prefix["img"] or "." if "img" in prefix else None)


UNNAMED = Named()


class Layout(NamedTuple):
    """A way to lay out a data set, and what to tell a user whose folder does not follow it.

    Attributes:
        find_export: Finds the one set of labels, without splits, that a labelling tool writes.
    """

    find_splits: Callable[[Path], Splits]
    expects: str
    find_export: Callable[[Path], Reader | None] = lambda folder: None

    def find_exports(self, root: Path) -> Splits:
        """Returns readers for labelling tools' exports in folders named after the splits."""
        return {
            split: reader
            for split in SPLIT_NAMES
            for folder in split_paths(root, split, "{}")
            if (reader := self.find_export(folder))
        }


LAYOUTS = {
    "afo": Layout(afo.find_splits, "PART_1/PART_1/ with its list of {split} images"),
    "visdrone": Layout(visdrone.find_splits, "VisDrone2019-DET-{split}/"),
    "coco": Layout(
        coco.find_splits, "annotations/[instances_]{split}.json and the images", coco.find_export
    ),
    "yolo": Layout(
        yolo.find_splits,
        "a data.yaml that names the classes and the {split} images",
        yolo.find_export,
    ),
}
"""In the order in which "auto" tries them. SeaDronesSee and HIT-UAV are "coco"."""

_ANY = "COCO labels (annotations/{split}.json), a YOLO data.yaml with names, AFO or VisDrone"


def _advice(layout: str, split: str) -> str:
    expects = LAYOUTS[layout].expects if layout in LAYOUTS else _ANY
    return f"point --data-root at the folder that holds {expects.format(split=split)}"


def root_folder(root: Root) -> Path:
    """Returns the data set's folder, given that folder or its data.yaml."""
    path = Path(root).expanduser()
    return path.parent if path.is_file() and path.name in ("data.yaml", "data.yml") else path


def recognise(root: Root, layout: str = "auto") -> tuple[str, Splits]:
    """Returns the layout's name and a reader for each split under `root`, if there are any."""
    folder = root_folder(root)
    if layout != "auto" and layout not in LAYOUTS:
        raise InputError(f"unknown layout {layout!r}; it is auto, {', '.join(LAYOUTS)}")
    if not folder.is_dir():
        raise InputError(f"no data set at {folder}; {_advice(layout, 'train')}")
    names = LAYOUTS if layout == "auto" else [layout]
    for method in "find_splits", "find_exports":
        for name in names:
            if splits := getattr(LAYOUTS[name], method)(folder):
                return name, splits
    return layout, {}


def missing_split(root: Root, split: str, layout: str, found: Collection[str]) -> str:
    """Returns the error message for a split that is not among those `found`."""
    if len(found) < 2 and any(each.find_export(root_folder(root)) for each in LAYOUTS.values()):
        return (
            f"{root} has no {split} labels: it is one export, not split; export the train and the "
            "val images apart, into folders named train and val, and give their parent"
        )
    return f"{root} has no {split} labels; {_advice(layout, split)}"


@collector_paused()
def _read_split(root: str, split: str, layout: str, named: Named) -> LabelSet:
    if any(named):
        folder = root_folder(root)
        paths = (folder / Path(path).expanduser() if path else None for path in named)
        return coco.find_named(folder, split, *paths)()
    name, splits = recognise(root, layout)
    if split not in splits:
        raise InputError(missing_split(root, split, name, splits))
    return splits[split]()


_reader = ContextVar[Callable[[str, str, str, Named], LabelSet]]("reader", default=_read_split)


@contextmanager
def reading_once() -> Iterator[None]:
    """Makes `read_split` cache its results for the duration of the context."""
    remembering: Callable[..., LabelSet] = cache(_read_split)
    token = _reader.set(remembering)
    try:
        yield
    finally:
        _reader.reset(token)


def read_split(root: Root, split: str, layout: str = "auto", named: Named = UNNAMED) -> LabelSet:
    """Reads the "train", "val" or "test" labels under `root`, or else the `named` ones."""
    return _reader.get()(os.fspath(root), split, layout, named)


def read_for_classes(root: Root, split: str, classes: Sequence[str]) -> LabelSet:
    """Reads and checks a split, and numbers its labels by a checkpoint's classes.

    The split may lack some of those classes, but may have no others.
    """
    advice = "the checkpoint was not trained on those"
    labels = read_split(root, split).with_classes(classes, advice, may_lack=True)
    refuse_fatal(find_faults(labels), f"the {split} split")
    return labels
