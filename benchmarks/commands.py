"""Whole commands from a cold shell, report included, beside the first release and plain ways."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import cpu_count

from benchmarks import paper, sparse
from benchmarks.sizes import as_flags, save
from benchmarks.timing import PeakMemory, run_watched
from reggnn import load_cohort
from reggnn.home import SOURCES
from reggnn.models import single

RELEASE = "950d8c3"
TARGETS = 50


class Ran(NamedTuple):
    seconds: float
    memory: PeakMemory
    out: Path

    def fits(self):
        return pd.read_csv(self.out / "fits.csv")


@dataclass
class Version:
    """A tree of the library's source, and a folder for its results."""

    tree: Path
    scratch: Path

    def run(self, *options):
        out = Path(mkdtemp(dir=self.scratch))
        command = [sys.executable, "-P", "-m", "reggnn", "run", *options, "--out", out]
        environment = os.environ | {"PYTHONPATH": str(self.tree)}
        return Ran(*run_watched(command, environment), out)


def _row(job, ours, baseline, baseline_s, note):
    times = {"ours_s": ours.seconds, "baseline_s": baseline_s}
    return {"job": job, "baseline": baseline, "note": note} | times


def _defaults(today, release):
    for cohort, target, rounds in (("simulated", "FIQ", 3), ("abide", "age", 2)):
        options = "--cohort", cohort, "--target", target
        runs = [[version.run(*options) for version in (today, release)] for _ in range(rounds)]
        ours, theirs = (min(own, key=lambda ran: ran.seconds) for own in zip(*runs, strict=True))
        job = f"`--cohort {cohort} --target {target}`"
        yield _row(job, ours, "0.1.0", theirs.seconds, f"best of {rounds}")


def _reggnn_grid(today):
    options = "--cohort", "paper-nt", "--target", "FIQ", "--protocol", "paper", "--models", "reggnn"
    today.run(*options, "--measures", "cc", "--k", 2, "--epochs", 1, "--no-report")  # compiles
    ours, cohort = today.run(*options), load_cohort("paper-nt")
    step = paper.plain_step(cohort.connectomes, cohort.published["FIQ"].to_numpy(), "reggnn")
    plain = step * paper.count_steps(len(cohort))
    baseline = "plain training alone, extrapolated"
    yield _row("RegGNN's grid for NT FIQ", ours, baseline, plain, "ours includes the selection")


def _gcn(today, release):
    today.run("--cohort", "simulated", "--target", "FIQ", "--models", "gcn", "--epochs", 1)
    options = "--cohort", "abide", "--target", "age", "--models", "gcn"
    ours, theirs, job = today.run(*options), release.run(*options), "`gcn`, age in all ABIDE"
    epochs = [int(ran.fits()["epochs"].sum()) for ran in (ours, theirs)]
    yield _row(job, ours, "0.1.0", theirs.seconds, "{} epochs against {}".format(*epochs))

    cohort, fits = load_cohort("abide"), ours.fits()
    each = sparse.seconds_a_subject(cohort.connectomes, cohort.scores("age"))
    trained = 0.9 * fits["n_train"] @ fits["epochs"]  # a tenth decides when to stop
    note = "the loop trains the five folds alone, on all cores"
    yield _row(job, ours, "a sparse PyG loop, extrapolated", each * trained / cpu_count(), note)


def _many_targets(today):
    files = save(1000, 116, Path(mkdtemp(dir=today.scratch)))
    table = pd.read_csv(files["table"], index_col=0)
    noise = np.random.default_rng(0).normal(size=(TARGETS, len(table)))
    spreads = np.geomspace(2, 50, TARGETS)
    scores = {f"score{i}": table["FIQ"] + own * spreads[i] for i, own in enumerate(noise)}
    table.assign(**scores).to_csv(files["table"])
    options = *as_flags(files), "--atlas", "aal", "--target"
    ours = today.run(*options, "score*")
    alone = np.mean([today.run(*options, name).seconds for name in list(scores)[::20]])
    job = f"{TARGETS} targets, 1,000 permutations, 1,000 simulated subjects"
    return [_row(job, ours, "a run each, extrapolated", TARGETS * alone, "three runs timed")]


def _large(today, release):
    single.eigh(np.eye(2, dtype=np.float32))  # compiles
    options = *as_flags(save(10_000, 116, Path(mkdtemp(dir=today.scratch)))), "--target", "FIQ"
    ours, theirs = today.run(*options), release.run(*options)
    note = f"{ours.memory} against {theirs.memory.bytes / 1e9:.1f}"
    return [_row("`ridge`, 10,000 simulated subjects", ours, "0.1.0", theirs.seconds, note)]


def run():
    with TemporaryDirectory() as scratch:
        today, release = Version(SOURCES, Path(scratch)), Version(Path(scratch), Path(scratch))
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=SOURCES)
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        return [
            *_defaults(today, release),
            *_reggnn_grid(today),
            *_gcn(today, release),
            *_many_targets(today),
            *_large(today, release),
        ]
