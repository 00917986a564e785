"""Many small, independent networks, trained side by side as one.

The RegGNN paper trains on one subject a step, which leaves a processor idle. Here each step takes
one subject for each of several networks, whose weights share a leading axis and nothing else.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from reggnn.errors import InputError
from reggnn.models.base import ConnectomeRegressor
from reggnn.models.impute import fill_dead, fit_reference
from reggnn.models.networks.activation import Dropout
from reggnn.models.networks.training import Adam, find_device, hold_out, one_thread
from reggnn.models.networks.weights import StackedWeights, Weights
from reggnn.models.solver import GENERATORS, Problem, Solution, Solver

PREDICT_BATCH = 16
STACK_BYTES = 2**27  # of the graphs in a stack
GPU_BYTES = 2**31  # of all that a stack holds on a GPU
STEP_MATRICES = 100  # about how many (d, d) arrays the largest network's step holds


class Subjects(NamedTuple):
    """Prepared subjects, a row each."""

    graphs: list[Tensor]
    scores: Tensor

    def take(self, rows: np.ndarray | slice) -> Subjects:
        """Some of them."""
        return Subjects([part[rows] for part in self.graphs], self.scores[rows])


def read_out(w: Weights, regions: Tensor) -> Tensor:
    """Each network's prediction, (stack, 1, 1), from its number for each region."""
    return (regions * w["readout"]).sum(dim=1, keepdim=True) + w["readout_bias"]


@dataclass(repr=False, eq=False, kw_only=True)
class StackedRegressor(ConnectomeRegressor, ABC):
    """A network of the RegGNN paper: two graph layers, then a linear read-out over regions."""

    hidden: int = 64
    dropout: float = 0.1
    epochs: int = 100
    learning_rate: float = 1e-3
    weight_decay: float = 5e-4
    patience: int | None = 10
    standardise: bool = True
    impute: bool = True
    device: str = "cpu"
    random_state: int | None = 0

    @property
    def stack_size(self) -> int:
        """How many of these networks a CPU trains best together."""
        return 24

    @property
    def cost(self) -> int:
        """About how many RegGNN steps one step takes, so that a study starts long jobs first."""
        return 1

    @abstractmethod
    def _layers(self, d: int) -> dict[str, tuple[tuple[int, int], float]]:
        """The shape of each weight of the graph layers, and the bound of its uniform start."""

    @abstractmethod
    def _graphs(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        """What `_embed` needs to know of each subject, as arrays with a row a subject."""

    @abstractmethod
    def _embed(self, w: Weights, dropout: Dropout | None, *graphs: Tensor) -> Tensor:
        """A number for each region, (stack, d, 1)."""

    def _learn_graphs(self, X: np.ndarray) -> None:
        """Learn whatever `_graphs` needs from the training subjects."""

    def _forward(self, w: Weights, dropout: Dropout | None, *graphs: Tensor) -> Tensor:
        return read_out(w, self._embed(w, dropout, *graphs))

    def _gradients(self, w: Weights, dropout: Dropout, subjects: Subjects) -> Weights:
        """Of each network's squared error on its one subject."""
        watched = {name: each.detach().requires_grad_() for name, each in w.items()}
        predicted = self._forward(watched, dropout, *subjects.graphs)
        slope = 2 * (predicted.detach() - subjects.scores)
        return dict(zip(w, torch.autograd.grad(predicted, [*watched.values()], slope), strict=True))

    def _inputs(self, X: np.ndarray) -> list[Tensor]:
        filled = fill_dead(X, self.reference_) if self.impute else X
        return [torch.from_numpy(np.asarray(part, np.float32)) for part in self._graphs(filled)]

    def _start(self, X: ArrayLike, y: ArrayLike) -> tuple[_Run, Subjects]:
        """Ready this model for training. Gives its run, and the subjects that it trains on."""
        stack, scores = self._check_fit(X, y)
        if self.epochs < 0 or not 0 <= self.dropout < 1:
            raise InputError(
                f"epochs must be 0 or more and dropout in [0, 1); got {self.epochs} and "
                f"{self.dropout}."
            )
        subjects = self._learn_subjects(stack, scores)
        random = check_random_state(self.random_state)
        self.weights_ = self._first_weights(random)
        seed = random.randint(2**31)
        if self.patience is None or not len(held := hold_out(scores, random)):
            return _Run(self, seed, size=len(scores), held=None), subjects
        rest = np.setdiff1d(np.arange(len(scores)), held)
        return _Run(self, seed, size=len(rest), held=subjects.take(held)), subjects.take(rest)

    def _learn_subjects(self, X: np.ndarray, scores: np.ndarray) -> Subjects:
        """Learn how to prepare connectomes and scores, and prepare these."""
        if self.impute:
            self.reference_ = fit_reference(X)
        self._learn_graphs(fill_dead(X, self.reference_) if self.impute else X)
        self.centre_ = float(scores.mean()) if self.standardise else 0.0
        self.scale_ = float(scores.std()) if self.standardise else 1.0
        targets = torch.tensor((scores - self.centre_) / (self.scale_ or 1), dtype=torch.float32)
        return Subjects(self._inputs(X), targets[:, None, None])

    def _first_weights(self, random: np.random.RandomState) -> dict[str, np.ndarray]:
        d = self.n_regions_
        layers = self._layers(d) | {"readout": ((d, 1), d**-0.5), "readout_bias": ((1, 1), d**-0.5)}
        return {
            name: random.uniform(-bound, bound, shape).astype(np.float32)
            for name, (shape, bound) in layers.items()
        }

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on connectomes (n, d, d) and scores (n,), one subject a step, in their order."""
        self.fit_together([self], [(X, y)])
        return self

    @staticmethod
    def fit_together(
        models: Sequence[StackedRegressor], data: Iterable[tuple[ArrayLike, ArrayLike]]
    ) -> None:
        """Fit each model to its own (X, y), with the result that `fit` would give.

        The models may differ in `random_state` alone. All step until the longest is done, so
        training sets of like size waste least.
        """
        settings = models[0]
        device = find_device(settings.device)
        runs, queue = _start_together(models, data, device)
        seeds = np.array([run.seed for run in runs])
        stack = StackedWeights([model.weights_ for model in models], device)
        adam = Adam(stack.tensors, settings.learning_rate, settings.weight_decay)
        step = 0
        with one_thread():
            while not all(run.done for run in runs):
                dropout = Dropout(seeds, step, settings.dropout)
                gradients = settings._gradients(stack.by_name, dropout, queue.at(step))
                adam.step(stack.arrange(gradients))
                step += 1
                _finish_epochs(runs, step, stack)

    def _outputs(self, weights: dict[str, np.ndarray], *graphs: Tensor) -> Tensor:
        """What one network makes of several subjects, without dropout, as (subjects, 1, 1).

        The CPU does this: one network is too little work to send to a GPU.
        """
        copies = {k: torch.tensor(w).expand(len(graphs[0]), -1, -1) for k, w in weights.items()}
        return self._forward(copies, None, *graphs)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict a score for each connectome."""
        stack = self._check_predict(X)
        parts = np.split(stack, range(PREDICT_BATCH, len(stack), PREDICT_BATCH))
        with one_thread():
            outputs = torch.cat([self._outputs(self.weights_, *self._inputs(p)) for p in parts])
        return outputs.flatten().double().numpy() * self.scale_ + self.centre_

    def details(self) -> dict[str, np.ndarray]:
        """The read-out's weight for each region: the paper's measure of a region's importance."""
        return {"readout": self.weights_["readout"][:, 0]}

    def make_solver(self) -> Solver:
        """The faster way: see `Stacked`."""
        return Stacked(self)


class Stacked(Solver):
    """Trains the networks of several problems together."""

    def __init__(self, model: StackedRegressor) -> None:
        super().__init__(model)
        self.cost = model.cost

    def batch_size(self, subjects: int, regions: int, selected: bool) -> int:
        if self.model.device != "cpu":
            return GPU_BYTES // (4 * (subjects + STEP_MATRICES) * max(regions, 100) ** 2)
        return min(self.model.stack_size, STACK_BYTES // (4 * subjects * regions**2))

    def memory(self, subjects: int, regions: int, columns: int) -> tuple[float, float]:
        shared, each = super().memory(subjects, regions, columns)
        return shared, each + (2 * STACK_BYTES if self.model.device == "cpu" else GPU_BYTES)

    def solve(self, inputs: np.ndarray, problems: Sequence[Problem]) -> list[Solution]:
        models = [self._fresh(problem) for problem in problems]
        with GENERATORS:
            data = ((inputs[problem.train], problem.scores[:, 0]) for problem in problems)
            self.model.fit_together(models, data)
            pairs = zip(models, problems, strict=True)
            return [self._solution(model, inputs, problem) for model, problem in pairs]


@dataclass
class _Run:
    """How far one network's training has come."""

    model: StackedRegressor
    seed: int  # of the dropout
    size: int  # steps in an epoch
    held: Subjects | None
    epoch: int = 0
    best_epoch: int = 0
    least_error: float = np.inf
    stopped: bool = False

    @property
    def done(self) -> bool:
        return self.stopped or self.epoch >= self.model.epochs

    def consider(self, weights: dict[str, np.ndarray]) -> None:
        """Give the model an epoch's weights if they are the ones to keep, and stop in time."""
        if self.held is None:
            self.model.weights_ = weights
            return
        if (error := self._error(weights, self.held)) < self.least_error:
            self.model.weights_, self.least_error, self.best_epoch = weights, error, self.epoch
        self.stopped = self.epoch - self.best_epoch == self.model.patience

    def _error(self, weights: dict[str, np.ndarray], subjects: Subjects) -> float:
        error = 0.0
        for start in range(0, len(subjects.scores), PREDICT_BATCH):
            graphs, scores = subjects.take(slice(start, start + PREDICT_BATCH))
            error += (self.model._outputs(weights, *graphs) - scores).square().sum().item()
        return error


def _finish_epochs(runs: list[_Run], step: int, stack: StackedWeights) -> None:
    """End the epochs that end at this step. A GPU's weights are fetched once, if any are wanted."""
    weights = None
    for i, run in enumerate(runs):
        if step % run.size == 0 and not run.done:
            run.epoch += 1
            if run.held is not None or run.done:
                weights = weights or stack.read()
                run.consider({name: rows[i].copy() for name, rows in weights.items()})


class _Queue:
    """Each network's training subjects, which it goes through again and again."""

    def __init__(self, sets: Sequence[Subjects], device: torch.device) -> None:
        self.sizes = np.array([len(own.scores) for own in sets])
        self.keep_pace = np.ptp(self.sizes) == 0
        parts = zip(*([*own.graphs, own.scores] for own in sets), strict=True)
        # By place in the epoch, then by network: while all keep pace, a step's inputs are a slice.
        self.pools = [pad_sequence(list(part)).to(device) for part in parts]

    def at(self, step: int) -> Subjects:
        """The one subject that each network takes at this step."""
        if self.keep_pace:
            *graphs, scores = (pool[step % len(pool)] for pool in self.pools)
        else:
            networks = len(self.sizes)
            places = step % self.sizes * networks + np.arange(networks)
            rows = torch.from_numpy(places).to(self.pools[0].device, non_blocking=True)
            *graphs, scores = (pool.flatten(0, 1).index_select(0, rows) for pool in self.pools)
        return Subjects(graphs, scores)


def _start_together(
    models: Sequence[StackedRegressor],
    data: Iterable[tuple[ArrayLike, ArrayLike]],
    device: torch.device,
) -> tuple[list[_Run], _Queue]:
    """Start every model. Only the queue's copy of the training subjects outlives the call."""
    started = [model._start(X, y) for model, (X, y) in zip(models, data, strict=True)]
    return [run for run, _ in started], _Queue([subjects for _, subjects in started], device)
