"""Brings a survey's files up to date with its verdicts, when no running survey does."""

import threading
import time
from collections.abc import Callable

from ..core.errors import InputError
from ..core.files import sole_use
from ..survey.outputs import FINDINGS, VIEWS
from ..survey.outputs.render import write_files
from .archive import Archive

_WAKE_S = 0.25
# It waits for a pause in the verdicts, so that it does not slow them; but not for ever.
_PAUSE_S, _MOST_WAIT_S = 1.5, 30.0


class Scribe:
    """Rewrites a survey's reports in the background after each verdict, until it is closed.

    Args:
        warn: Is called with a warning if a file cannot be written.
        surveying: Returns whether a survey in this process is still writing to the folder.
    """

    def __init__(
        self, archive: Archive, warn: Callable[[str], None], surveying: Callable[[], bool] = bool
    ) -> None:
        self._surveying = surveying
        self._archive, self._warn, self._told = archive, warn, ""
        self._written = 0  # steps in the files; after a kill, any of them may be missing
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="survey files", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stops the thread, and writes any verdicts that the files still lack."""
        self._closing.set()
        self._thread.join()
        self._write()

    def _run(self) -> None:
        known, changed_s, written_s = 0, 0.0, time.monotonic()
        while not self._closing.wait(_WAKE_S):
            now_s, count = time.monotonic(), len(self._archive.journal.read().steps)
            known, changed_s = count, now_s if count != known else changed_s
            due = now_s - changed_s > _PAUSE_S or now_s - written_s > _MOST_WAIT_S
            if (due or count == self._written) and not self._surveying():
                self._write()
                written_s = time.monotonic()

    def _write(self) -> None:
        archive, count = self._archive, len(self._archive.journal.read().steps)
        if count == self._written or not (archive.folder / FINDINGS).exists():
            return
        try:
            with sole_use(archive.folder):
                render = archive.renderer()
                failure = write_files(archive.folder, ((name, render(name)) for name in VIEWS))
        except InputError:  # a survey is running, and writes them itself
            return
        except OSError as error:
            failure = error
        if not failure:
            self._written, self._told = count, ""
        elif (text := f"{failure.filename} cannot be written: {failure.strerror}") != self._told:
            self._told = text
            self._warn(f"warning: {text}; the verdicts are kept, and it is tried again")
        self._closing.wait(_PAUSE_S * bool(failure))
