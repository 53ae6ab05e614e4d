"""Lets Ctrl-C and SIGTERM end a run between two steps, with its work saved."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from mmengine.hooks import EMAHook, Hook
from mmengine.runner import Runner

from .checkpoint_hook import CheckpointHook


class _StopHook(Hook):
    """Stops at the next batch after a signal. A second signal stops at once."""

    priority = "LOWEST"

    def __init__(self, handlers: ExitStack) -> None:
        self._handlers, self._process = handlers, os.getpid()
        self.asked = self.validating = False

    def _ask(self, *_: Any) -> None:
        if os.getpid() != self._process:  # a forked worker outlasts Ctrl-C
            return
        if self.asked:
            raise KeyboardInterrupt
        self.asked = True

    def before_train(self, runner: Runner) -> None:
        for number in signal.SIGINT, signal.SIGTERM:
            self._handlers.callback(signal.signal, number, signal.signal(number, self._ask))

    def before_val_epoch(self, runner: Runner) -> None:
        self.validating = True

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self.validating = False

    def _before_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if self.asked:
            raise KeyboardInterrupt


def _around_fork(how: int, in_child: bool = False) -> None:
    """Holds SIGTERM back until a forked worker has dropped our handler.

    A pool ends its workers with that signal, and waits for ever if a handler in Python misses it.
    """
    if isinstance(getattr(signal.getsignal(signal.SIGTERM), "__self__", None), _StopHook):
        if in_child:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(how, [signal.SIGTERM])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _around_fork(signal.SIG_BLOCK),
        after_in_parent=lambda: _around_fork(signal.SIG_UNBLOCK),
        after_in_child=lambda: _around_fork(signal.SIG_UNBLOCK, in_child=True),
    )


@contextmanager
def saving_when_interrupted(runner: Runner) -> Iterator[None]:
    """Turns either signal during training into a saved `last.pth` and a KeyboardInterrupt."""
    savers = [hook for hook in runner.hooks if isinstance(hook, CheckpointHook)]
    with ExitStack() as handlers:
        stop = _StopHook(handlers)
        if savers and threading.current_thread() is threading.main_thread():
            runner.register_hook(stop)
        try:
            yield
        # The signal also ends the loader's workers and any other processes, which torch reports.
        except (KeyboardInterrupt, RuntimeError):
            if not stop.asked:
                raise
            for hook in runner.hooks:
                if stop.validating and isinstance(hook, EMAHook):
                    hook.after_val_epoch(runner)  # it puts back the weights that are trained
            savers[0].write_last(runner)
            raise KeyboardInterrupt from None
