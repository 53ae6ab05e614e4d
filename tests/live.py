"""Runs a live survey beside its senders, all on loopback."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from maritime_detr.survey import read_survey, survey
from tests.flights import find_orange


class LiveSurvey:
    """Surveys in a thread. `told` has each line that it printed, with the time."""

    def __init__(self, flight, out, setup=None, detect=find_orange, **options):
        self.out, self.told, self._ready = out, [], threading.Event()
        arguments = detect, flight, out, setup
        self._job = ThreadPoolExecutor(1).submit(survey, *arguments, notify=self._tell, **options)
        self._job.add_done_callback(lambda _: self._ready.set())

    def _tell(self, text):
        self.told.append((time.monotonic(), text))
        if text.startswith("Waiting"):
            self._ready.set()

    def listening(self):
        """Waits until a sender may begin."""
        assert self._ready.wait(30)
        time.sleep(0.3)
        return self

    def times(self, words):
        return [time_s for time_s, text in self.told if words in text]

    def result(self):
        self._job.result(60)
        return read_survey(self.out)


def side_by_side(function, cases):
    """Runs cases that mostly wait all at once, and returns each one's future."""
    with ThreadPoolExecutor(len(cases)) as pool:
        return {case: pool.submit(function, case) for case in cases}
