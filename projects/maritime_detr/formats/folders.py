"""Finds the image that a label file means."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from ..core.images import is_image

SPLIT_NAMES = {
    "train": ("train", "Train"),
    "val": ("val", "valid", "validation", "Val", "Valid", "Validation"),
    "test": ("test", "Test"),
}
"""The spellings of each split."""


def image_id(value: Any) -> int | str:
    """An image's id, as an int if it is one that was written as text or with a point."""
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return int(text) if text.isdecimal() and str(int(text)) == text else value


class ImageFinder:
    """Looks names up in some folders, each of which is listed once."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.folders = list(folders)
        self._listings: dict[Path, dict[str, Path]] = {}

    def _listing(self, folder: Path) -> dict[str, Path]:
        if folder not in self._listings:
            files = sorted(filter(is_image, folder.iterdir())) if folder.is_dir() else []
            self._listings[folder] = {f.stem: f for f in files} | {f.name: f for f in files}
        return self._listings[folder]

    def find(self, name: str) -> Path:
        """The file of that name, or else of that name with another suffix.

        Where there is none, the path at which it was expected.
        """
        given = PurePosixPath(name.replace("\\", "/"))
        for parent in given.parent, PurePosixPath():
            for key in given.name, given.stem:
                for folder in self.folders:
                    if found := self._listing(folder / parent).get(key):
                        return found
        return next((f for f in self.folders if f.is_dir()), self.folders[0]) / given
