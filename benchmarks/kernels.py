"""Each hot kernel's arithmetic rate on one core, and what each shortcut saves in a step."""

from contextlib import nullcontext
from time import process_time
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from numba import njit
from threadpoolctl import threadpool_limits
from torch import nn

from benchmarks.timing import timed
from reggnn import LogEuclidean
from reggnn.centrality import centralities
from reggnn.datasets import simulate
from reggnn.geometry import logm, regularise
from reggnn.models.networks.activation import plain_activate
from reggnn.models.networks.neighbours import TIE, dense_neighbour_max, neighbour_max
from reggnn.models.networks.product import matmul
from reggnn.models.networks.stack import StackedRegressor
from reggnn.models.networks.training import Adam, one_thread
from reggnn.models.registry import make_model

D, H, ROUNDS = 116, 64, 7
# Operations in a step's matrix products. A product with a graph has one gradient; others have two.
PNA_S = 2 * (2 * D**3 + 3 * D * D * H + 3 * D * H * H)
PNA_V = 2 * (4 * D**3 + 3 * 12 * D * D * H + 4 * D * D * H + 9 * D * H * H)
STEPS = {"reggnn": 4 * D * D * H, "pna-s": PNA_S, "pna-v": PNA_V}


def _best(function, *args):
    return min(timed(function, *args)[0] for _ in range(5))


def _step(name, X, y):
    size = make_model(name).stack_size

    def fit(epochs):
        models = [make_model(name, paper=True).set_params(epochs=epochs) for _ in range(size)]
        models[0].fit_together(models, [(X[i : i + 8], y[i : i + 8]) for i in range(size)])

    return (_best(fit, 9) - _best(fit, 1)) / (64 * size)


def _rates(X, y):
    first, second = (np.array(part) for part in np.triu_indices(40, 1))
    A, B, big = torch.rand(8, D, 4 * D), torch.rand(8, 4 * D, 3 * H), torch.rand(1500, 1500)
    graphs, V = torch.tensor(X > 0).float(), torch.rand(40, D, D)
    with threadpool_limits(1), one_thread():
        logs = logm(regularise(X))
        pair = [_best(centralities, logs, first, second, n) / len(first) for n in (1, 2, 3)]
        products = {
            "the stacked product (BLAS)": (16 * D * 12 * D * H, _best(matmul, A, B)),
            "torch's product, 1,500 square": (2 * 1500**3, _best(torch.mm, big, big)),
            "numpy's product, 1,500 square": (2 * 1500**3, _best(np.dot, big.numpy(), big.numpy())),
        }
        kernels = products | {f"{n} step": (ops, _step(n, X, y)) for n, ops in STEPS.items()}
        kernels |= {
            "PNA's maximum, a layer": (
                int(graphs.sum()) * D / 20,
                _best(neighbour_max, graphs, V) / 40,
            ),
            "degree, a pair": (3 * D * D, pair[0]),
            "power iteration, a pair (10 steps)": (20 * D * D, pair[1] - pair[0]),
            "Floyd–Warshall on a triangle, a pair": (D**3, pair[2] - pair[1]),
            "ridge's logarithm, a subject (LAPACK)": (
                7 * D**3,
                _best(LogEuclidean().embed, X) / 40,
            ),
        }
    peak = max(operations / seconds for operations, seconds in products.values())
    return [
        {
            "Kernel": name,
            "Time": seconds,
            "10⁹ operations a second": f"{operations / seconds / 1e9:.0f}",
            "Share of the best product": f"{operations / seconds / peak:.0%}",
        }
        for name, (operations, seconds) in kernels.items()
    ]


def _numpy_product(A, B):
    return torch.from_numpy(A @ B)


def _torch_product(A, B):
    return torch.from_numpy(A) @ torch.from_numpy(B)


@njit(fastmath=True)
def _plain_max(A, V):
    out, winner = np.full_like(V, np.finfo(V.dtype).min), np.empty(V.shape, dtype=np.int32)
    for s, i, j in np.ndindex(A.shape):
        if A[s, i, j] > 0:
            for f in range(V.shape[2]):
                value, so_far = V[s, j, f], out[s, i, f]
                unless_beaten = TIE if value == so_far else winner[s, i, f]
                winner[s, i, f] = np.int32(j) if value > so_far else unless_beaten
                out[s, i, f] = max(value, so_far)
    return out, winner


class _OptimiserObject(Adam):
    def __init__(self, weights, learning_rate, weight_decay):
        self.weights = weights
        self.adam = torch.optim.Adam(weights, learning_rate, weight_decay=weight_decay, fused=True)

    def step(self, gradients):
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
        self.adam.step()


class _TorchNorm(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x.relu())


class Plain(NamedTuple):
    """The plain way in place of a shortcut: what replaces which name under ``reggnn.models``."""

    label: str
    name: str
    replacement: Any


TORCH_PRODUCT = Plain("torch.bmm", "reggnn.matmul", torch.bmm)
UNPADDED = Plain("no padding", "networks.weights.REGISTER", 1)
# Each shortcut, the model that it is for, the networks in its stack, and the plain way.
SHORTCUTS = [
    ("NumPy's product", "reggnn", 24, TORCH_PRODUCT),
    ("NumPy's product", "gcn", 1, Plain("torch's", "networks.product._product", _torch_product)),
    (
        "Column times row",
        "pna-s",
        24,
        Plain("np.matmul", "networks.product._product", _numpy_product),
    ),
    (
        "Fused activation",
        "reggnn",
        24,
        Plain("torch's operations", "reggnn.activate", plain_activate),
    ),
    (
        "Compiled maximum",
        "pna-v",
        12,
        Plain("broadcasting", "pna.neighbour_max", dense_neighbour_max),
    ),
    (
        "Unrolled maximum",
        "pna-v",
        12,
        Plain("a plain loop", "networks.neighbours._max_forward", _plain_max),
    ),
    (
        "Functional Adam",
        "reggnn",
        1,
        Plain("optim.Adam", "networks.stack.Adam", _OptimiserObject),
    ),
    (
        "Written gradient",
        "reggnn",
        1,
        Plain("autograd", "reggnn.RegGNN._gradients", StackedRegressor._gradients),
    ),
    (
        "Compiled normalisation",
        "gcn",
        1,
        Plain("nn.BatchNorm1d", "networks.backbones.RectifiedNorm", _TorchNorm),
    ),
    ("Padding for Adam", "reggnn", 24, UNPADDED),
    ("Uniform dropout", "gcn", 1, Plain("nn.Dropout", "networks.backbones.Dropout", nn.Dropout)),
]


def _fit(name, size, X, y, epochs, plain=None):
    """Fit so many networks together. Gives the first, and the CPU time of a network's step."""
    ends, optimiser = [], _OptimiserObject if plain and plain.label == "optim.Adam" else Adam
    step = optimiser.step

    def clocked_step(*args):
        step(*args)
        ends.append(process_time())

    models = [make_model(name, paper=True).set_params(epochs=epochs) for _ in range(size)]
    swap = patch(f"reggnn.models.{plain.name}", plain.replacement) if plain else nullcontext()
    with swap, patch.object(optimiser, "step", clocked_step):
        if size == 1:
            models[0].fit(X, y)
        else:
            models[0].fit_together(models, [(X, y)] * size)
    return models[0], np.median(np.diff(ends)) / size


def _changed_by_company(name, size, X, y, plain=None):
    """How many of a network's weights differ between training alone and in a stack."""
    alone, stacked = (_fit(name, n, X, y, 100, plain)[0].weights_ for n in (1, size))
    return sum(int((alone[key] != stacked[key]).sum()) for key in alone)


def _shortcuts(X, y):
    for job, name, size, plain in SHORTCUTS:
        # A stack takes one subject a step, and a graph network a mini-batch of sixteen.
        n, epochs = (4, 2) if size > 1 else (16, 8)
        rounds = [
            [_fit(name, size, X[:n], y[:n], epochs, way)[1] for way in (None, plain)]
            for _ in range(ROUNDS)
        ]
        ours, theirs = np.min(rounds, axis=0)
        note = f"a {name} step, {size} at a time; CPU time, best of {ROUNDS}"
        if plain in (TORCH_PRODUCT, UNPADDED):
            changed = [_changed_by_company(name, size, X[:6], y[:6], way) for way in (None, plain)]
            note += f"; a stack changes {changed[0]:,} weights (baseline: {changed[1]:,})"
        yield {
            "job": job,
            "ours_s": ours,
            "baseline": plain.label,
            "baseline_s": theirs,
            "note": note,
        }


def run():
    cohort = simulate(40)
    X, y = cohort.connectomes, cohort.scores("FIQ")
    return [*_rates(X, y), *_shortcuts(X, y)]
