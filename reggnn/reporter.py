"""For the command line: a second process imports the plotting libraries while the study runs.

Those imports take longer than a small study.
"""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import Pipe, Process
from pathlib import Path
from typing import Any

Reporter = Callable[[str], Path]


def _write_here(folder: str) -> Path:
    from reggnn.report import write_report

    return write_report(folder)


def _wait_and_write(own_end: Any, commands_end: Any) -> None:
    commands_end.close()  # or a killed command would leave this process waiting
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        import_module("reggnn.report")
        import_module("nilearn.plotting")
        own_end.send(_write_here(own_end.recv()))
    except Exception:
        sys.exit(1)  # the command then writes the report itself, and says what is wrong


@contextmanager
def reporter(ahead: bool) -> Iterator[Reporter]:
    """A function that writes a results folder's report. With `ahead`, it gets ready meanwhile."""
    if not ahead or "matplotlib" in sys.modules:
        yield _write_here
        return
    own_end, helpers_end = Pipe()
    helper = Process(target=_wait_and_write, args=(helpers_end, own_end))
    helper.start()
    helpers_end.close()

    def write(folder: str) -> Path:
        try:
            own_end.send(folder)
            return own_end.recv()
        except EOFError, OSError:
            return _write_here(folder)

    try:
        yield write
    finally:
        helper.kill()
        helper.join()
