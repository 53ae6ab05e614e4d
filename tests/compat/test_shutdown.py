"""A quick exit, seen from a fresh interpreter."""

import pytest

from tests.tiny import run_python

PROGRAM = """
import atexit, gc, os, sys
from maritime_detr.compat.shutdown import end_quickly
class Cycle:
    def __del__(self, write=os.write):
        write(1, b"freed")
atexit.register(print, "handled", flush=True)
end_quickly()
sys.modules[sys.argv[1]] = sys
gc.collect()
cycle = Cycle()
cycle.own = cycle
"""


@pytest.mark.parametrize(("module", "rest"), [("other", []), ("triton", ["freed"])])
def test_exit_handlers_run_and_cycles_are_freed_only_for_triton(module, rest):
    assert run_python("-c", PROGRAM, module).split() == ["handled", *rest]
