"""Wall time and peak memory."""

import subprocess
from contextlib import suppress
from threading import Event, Thread
from time import perf_counter

import psutil


def timed(function, *args, **options):
    """The seconds that a call takes, and its value."""
    start = perf_counter()
    value = function(*args, **options)
    return perf_counter() - start, value


class PeakMemory:
    """Samples the memory of a process and all its children, counting shared pages once (Linux)."""

    def __init__(self, pid=None):
        self.process, self.bytes, self._done = psutil.Process(pid), 0, Event()
        self._thread = Thread(target=self._watch)

    def _watch(self):
        while not self._done.wait(0.5):
            with suppress(psutil.Error):
                family = [self.process, *self.process.children(recursive=True)]
                self.bytes = max(self.bytes, sum(p.memory_full_info().pss for p in family))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._done.set()
        self._thread.join()

    def __str__(self):
        return f"peak {self.bytes / 1e9:.1f} GB"


def run_watched(command, environment=None):
    """The seconds and the peak memory of a command, which must succeed."""
    process = subprocess.Popen([*map(str, command)], env=environment, stdout=subprocess.DEVNULL)
    with PeakMemory(process.pid) as memory:
        seconds, status = timed(process.wait)
    if status:
        raise SystemExit(f"{command} failed")
    return seconds, memory
