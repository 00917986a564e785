"""The largest stated studies: their time and peak memory, each in a process of its own."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.sizes import as_flags, save
from benchmarks.timing import run_watched


def run():
    rows = []
    for n, d in ((10_000, 116), (1_000, 400)):
        with TemporaryDirectory() as scratch:
            flags = as_flags(save(n, d, Path(scratch)))
            for model in ("cpm", "ridge"):
                out = Path(scratch, model)
                options = ["--target", "FIQ", "--models", model, "--out", out]
                seconds, peak = run_watched(
                    [sys.executable, "-m", "reggnn", "run", *flags, *options]
                )
                used = {"Time": seconds, "Peak memory": f"{peak.bytes / 1e9:.1f} GB"}
                mean, *_, mae = pd.read_csv(out / "results.csv")["mae"]
                job = {"`reggnn run`, with report": f"`{model}`, {n:,} × {d}"}
                rows.append(job | used | {"MAE (training mean's)": f"{mae:.2f} ({mean:.2f})"})
    return rows
