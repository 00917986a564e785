"""Every network on one CPU core and on a GPU, side by side, on the simulated cohort.

The difference is the largest between the two devices' predictions, in IQ points. The paper's
networks draw alike on both, so theirs compares two trainings. The others draw from each device's
own generator, so theirs compares the GPU's weights run on either device.
"""

import numpy as np
import torch
from sklearn.base import clone

from benchmarks.timing import timed
from reggnn.datasets import simulate
from reggnn.models.registry import MODELS, make_model

STACKED = ("reggnn", "pna-s", "pna-v")
GRAPHS = [name for name, entry in MODELS.items() if entry.family == "GraphRegressor"]
EPOCHS = 10
K = 10  # subjects of each stacked network


def _row(name, job, cpu, gpu, difference):
    return {
        "Network": f"`{name}`",
        "Job": job,
        "One core": cpu,
        "GPU": gpu,
        "Ratio": f"**{cpu / gpu:.1f}×**",
        "Difference": f"{difference:.0e}",
    }


def _train_stack(model, count, X, y):
    """The seconds a network in a stack of `count`, and the first network."""
    stack = [clone(model).set_params(random_state=seed) for seed in range(count)]
    sets = [np.random.default_rng(seed).choice(len(y), K, replace=False) for seed in range(count)]
    seconds, _ = timed(model.fit_together, stack, [(X[rows], y[rows]) for rows in sets])
    return seconds / count, stack[0]


def _stacked(name, X, y):
    """One network alone, and each device's own size of stack."""
    cpu, gpu = (make_model(name, paper=True, epochs=3 * EPOCHS, device=d) for d in ("cpu", "cuda"))
    for model in (cpu, gpu):
        clone(model).set_params(epochs=1).fit(X[:K], y[:K])
    full = [model.make_solver().batch_size(K, X.shape[1], True) for model in (cpu, gpu)]
    jobs = {"alone": (1, 1), "each, in stacks of {} and {}".format(*full): full}
    for job, (on_cpu, on_gpu) in jobs.items():
        slow, first = _train_stack(cpu, on_cpu, X, y)
        fast, second = _train_stack(gpu, on_gpu, X, y)
        difference = np.abs(first.predict(X) - second.predict(X)).max()
        yield _row(name, f"{cpu.epochs * K} steps, {job}", slow, fast, difference)


def _graph(name, X, y):
    seconds = []
    for device in ("cpu", "cuda"):
        model = make_model(name, epochs=EPOCHS, device=device).set_params(patience=None)
        clone(model).set_params(epochs=1).fit(X[:32], y[:32])
        seconds.append(timed(model.fit, X, y)[0])
    difference = np.abs(model.predict(X) - model.set_params(device="cpu").predict(X)).max()
    return _row(name, f"{EPOCHS} epochs of {len(y)} subjects", *seconds, difference)


def run():
    if not torch.cuda.is_available():
        print("There is no GPU to measure.")
        return []
    cohort = simulate()
    X, y = cohort.connectomes, cohort.scores("FIQ")
    rows = [row for name in STACKED for row in _stacked(name, X, y)]
    rows += [_graph(name, X, y) for name in GRAPHS]
    return [*rows, {"GPU": torch.cuda.get_device_name(), "torch": str(torch.__version__)}]
