"""Jobs in this machine's own processes."""

import gc
import os
import platform

import pytest

from reggnn.study.fitting.workers import Stage, Workers


def test_workers_collect_garbage_but_not_among_their_imports():
    def look(work, inputs, job):
        return os.getpid(), gc.isenabled(), gc.get_freeze_count()

    stage = Stage("Testing", look, None, lambda: None, threads=False)
    for pid, collecting, set_aside in Workers(2, None, None).run(stage, range(4)):
        assert pid != os.getpid() and collecting and set_aside > 1000


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's allocator")
def test_workers_use_again_the_memory_that_a_step_frees():
    def pages_fetched_by_last_step(work, inputs, job):
        from resource import RUSAGE_SELF, getrusage

        for _ in range(3):
            before = getrusage(RUSAGE_SELF).ru_minflt
            arrays = [bytearray(10**7) for _ in range(10)]  # about 24,000 pages
            del arrays
        return getrusage(RUSAGE_SELF).ru_minflt - before

    stage = Stage("Testing", pages_fetched_by_last_step, None, lambda: None, threads=False)
    assert max(Workers(2, None, None).run(stage, range(2))) < 1000
