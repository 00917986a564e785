"""Every feature through every interface, on simulated cohorts of four sizes."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import timed
from reggnn import SampleSelector, evaluate, load_cohort
from reggnn.datasets import simulate
from reggnn.home import SOURCES
from reggnn.measures import MEASURES, PairFeatures
from reggnn.models.registry import BACKBONES, make_model
from reggnn.report import write_report

SIZES, REGIONS = ((40, 39), (226, 116), (226, 400), (2260, 116)), (39, 116, 400)
NETWORKS = ("reggnn", "pna-s", "pna-v", *BACKBONES, "gcn+dcorp")


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return timed(subprocess.run, command, check=True, capture_output=True)[0]


def save(n, d, folder):
    """A simulated cohort as a file a subject and a table."""
    cohort = simulate(n, d, seed=n + d)
    (folder / "scans").mkdir()
    for subject, matrix in zip(cohort.table.index, cohort.connectomes, strict=True):
        np.save(folder / "scans" / subject, matrix.astype(np.float32))
    cohort.table.to_csv(folder / "table.csv")
    return {"connectomes": folder / "scans", "table": folder / "table.csv"}


def as_flags(options):
    return [part for name, value in options.items() for part in (f"--{name}", value)]


def _study(n, d):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = save(n, d, folder)
        load, cohort = timed(load_cohort, **files)
        size = {"Subjects × regions": f"{n:,} × {d}"}
        select = timed(SampleSelector("g").fit, cohort.connectomes, cohort.scores("FIQ"))[0]
        studies = size | {
            f"`{model}`": timed(evaluate, cohort, "FIQ", models=model, permutations=0)[0]
            for model in ("cpm", "ridge")
        }
        studies["`cpm`, permuted"] = timed(evaluate, cohort, "FIQ", models="cpm")[0]
        default_study, results = timed(evaluate, cohort, "FIQ", out=folder / "a")
        studies["`ridge`, permuted, saved"] = default_study
        report = timed(write_report, folder / "a")[0]
        predict = timed(results.model.predict, cohort.subset(range(40)))[0]
        steps = size | {
            "Load": load,
            "Select (`g`)": select,
            "Report": report,
            "Predict 40": predict,
        }
        del cohort, results

        options = files | {"target": "FIQ"}
        flags = as_flags(options)
        parameters = [part for item in options.items() for part in ("-p", *item)]
        notebook, one = SOURCES / "notebooks" / "cohort_report.ipynb", folder / "scans/sim-001.npy"
        interfaces = size | {
            "Python: load, evaluate, report": load + default_study + report,
            "`reggnn run`": python("-m", "reggnn", "run", *flags, "--out", folder / "b"),
            "`papermill`": python("-m", "papermill", notebook, folder / "c.ipynb", *parameters),
            "`reggnn predict`, one subject": python(
                "-m", "reggnn", "predict", folder / "b", "--connectomes", one, "--out", folder / "d"
            ),
        }
        return studies, steps, interfaces


def _units(d):
    """What one pair costs under each measure, and one subject's epoch in each network."""
    cohort = simulate(32, d)
    X, y, pairs = cohort.connectomes, cohort.scores("FIQ"), np.triu_indices(32, 1)
    costs = {}
    with threadpool_limits(1):
        for measure in MEASURES:
            features = PairFeatures(X, 0.3, [measure]).features
            features(measure, 0, 1)
            costs[f"`{measure}`, a pair"] = timed(features, measure, *pairs)[0] / len(pairs[0])
    for name in NETWORKS:
        model = make_model(name).set_params(epochs=1)
        model.fit(X[:4], y[:4])
        costs[f"`{name}`, a subject's epoch"] = timed(model.set_params(epochs=2).fit, X, y)[0] / 64
    return costs


def run():
    starts = {
        "`import reggnn`": ("-c", "import reggnn"),
        "`reggnn --help`": ("-m", "reggnn", "--help"),
    }
    rows = [
        {"Start": name, "Time": min(python(*how) for _ in range(3))} for name, how in starts.items()
    ]
    studies, steps, interfaces = zip(*(_study(*size) for size in SIZES), strict=True)
    costs = {f"{d} regions": _units(d) for d in REGIONS}
    units = [
        {"On one core, alone": name} | {size: own[name] for size, own in costs.items()}
        for name in costs["39 regions"]
    ]
    return [*rows, *studies, *steps, *interfaces, *units]
