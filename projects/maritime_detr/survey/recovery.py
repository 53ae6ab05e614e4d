"""Brings the files of a survey that was killed up to date with its record."""

from collections import deque
from contextlib import ExitStack
from pathlib import Path

from ..core.errors import InputError
from ..core.files import sole_use
from .algorithm import Survey
from .area import SearchArea
from .outputs import FINDINGS
from .outputs.folder import Folder
from .resume import stored_about
from .setup import Errors


def catch_up(out: Path, frames: int) -> None:
    """Writes the files anew if they lack some of the record's frames, unless a survey is running.

    Args:
        frames: How many the record has.
    """
    with stored_about(out) as about:
        if not frames or (about["frames"] >= frames and (out / FINDINGS).exists()):
            return
        outlines, errors = about["search_area"], Errors(**about["settings"]["errors"])
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_use(out))
        except InputError:
            return
        folder = Folder(out, Survey(errors, outlines and SearchArea(outlines)), about, False)
        deque(folder.replay(), 0)
        folder.finished = about["finished"]
        folder.write_all()
    if folder.failure:
        raise folder.failure
