"""Two ways to train a graph network for an epoch and to judge it: ours, and D-CoRP's authors'."""

import math
from abc import ABC, abstractmethod
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from reggnn.models.networks.training import Trainer

WEIGHT_DECAY = 1e-4
AVERAGED_EPOCHS = 2  # the weights that predict are a moving average over about so many epochs
CALIBRATION = 64  # subjects that set the batch normalisation of those weights
RATE_CUTS = (120, 160)  # the epochs after which the authors divide the learning rate by ten


def _hollow(x: Tensor) -> Tensor:
    x.diagonal(dim1=1, dim2=2).zero_()
    return x


class Recipe(ABC):
    """Adam on a network, for the connectomes `x` and the scores `y` of its training subjects."""

    tolerance = 0.0  # a later epoch is as good if its held-out loss is within this of the least

    def __init__(
        self, network: nn.Module, x: Tensor, y: Tensor, batch_size: int, learning_rate: float
    ) -> None:
        self.network, self.x, self.y, self.batch_size = network, x, y, batch_size
        self.trainer = Trainer(network, learning_rate, WEIGHT_DECAY)
        self.predictor = network  # the one whose weights are judged and kept

    @staticmethod
    @abstractmethod
    def graphs(x: Tensor) -> tuple[Tensor, Tensor]:
        """Node features and edge weights, from connectomes."""

    @abstractmethod
    def train_epoch(self, epoch: int, rng: np.random.RandomState) -> None:
        """Pass over the training subjects once. Epochs count from 1."""

    @abstractmethod
    def settle(self) -> None:
        """Make the predictor ready to predict."""

    @abstractmethod
    def _loss(self, misses: Tensor, penalty: Tensor) -> Tensor:
        """What chooses the epoch, from the held-out subjects' errors and the network's penalty."""

    @classmethod
    def apply(cls, network: nn.Module, x: Tensor, batch_size: int) -> tuple[Tensor, Tensor]:
        """A network's predictions, and its mean penalty in a batch."""
        with torch.no_grad():
            outputs = [network(*cls.graphs(part)) for part in x.split(batch_size)]
        predicted, penalties = zip(*outputs, strict=True)
        return torch.cat(predicted), torch.stack(penalties).mean()

    def judge(self, x: Tensor, y: Tensor) -> list[float]:
        """The MAE and the loss on held-out subjects."""
        self.settle()
        predicted, penalty = self.apply(self.predictor, x, self.batch_size)
        misses = predicted - y
        return torch.stack([misses.abs().mean(), self._loss(misses, penalty)]).tolist()

    def weights(self) -> dict[str, Tensor]:
        """A copy of the predictor's weights."""
        return {name: each.clone() for name, each in self.predictor.state_dict().items()}

    def _shuffled(self, rng: np.random.RandomState) -> Tensor:
        return torch.as_tensor(rng.permutation(len(self.y)), device=self.y.device)

    def _step(self, rows: Tensor) -> None:
        self.trainer.step(self.graphs(self.x[rows]), self.y[rows])


class Averaged(Recipe):
    """Ours: batches of equal size, and a moving average of the weights, judged by its MAE."""

    tolerance = 0.05  # the least of many noisy errors is luck

    def __init__(
        self, network: nn.Module, x: Tensor, y: Tensor, batch_size: int, learning_rate: float
    ) -> None:
        super().__init__(network, x, y, batch_size, learning_rate)
        self.predictor = deepcopy(network).eval()

    @staticmethod
    def graphs(x: Tensor) -> tuple[Tensor, Tensor]:
        """The signed rows, and the positive correlations."""
        return x, _hollow(x.clamp(min=0))

    def train_epoch(self, epoch: int, rng: np.random.RandomState) -> None:
        steps = math.ceil(len(self.y) / self.batch_size)
        average = list(self.predictor.parameters())
        for step, rows in enumerate(self._shuffled(rng).tensor_split(steps)):
            self._step(rows)
            decay = 0 if (epoch, step) == (1, 0) else 1 - 1 / (AVERAGED_EPOCHS * steps)
            get_ema_multi_avg_fn(decay)(average, self.trainer.weights, None)

    def settle(self) -> None:
        """Set batch normalisation from training subjects, seen as prediction will see them."""
        for module in self.predictor.modules():
            if isinstance(module, nn.BatchNorm1d):
                module.train().momentum = 1.0
        self.apply(self.predictor, self.x[:CALIBRATION], CALIBRATION)
        self.predictor.eval()

    def _loss(self, misses: Tensor, penalty: Tensor) -> Tensor:
        return misses.abs().mean()


class Released(Recipe):
    """The authors': a falling rate, and the current weights, judged by the loss of training."""

    @staticmethod
    def graphs(x: Tensor) -> tuple[Tensor, Tensor]:
        """The signed matrix as both, with the zero diagonal of the authors' files."""
        hollow = _hollow(x.clone())
        return hollow, hollow

    def train_epoch(self, epoch: int, rng: np.random.RandomState) -> None:
        self.network.train()
        for rows in self._shuffled(rng).split(self.batch_size):
            self._step(rows)
        if epoch in RATE_CUTS:
            self.trainer.adam.learning_rate /= 10

    def settle(self) -> None:
        """Batch normalisation uses its running statistics."""
        self.network.eval()

    def _loss(self, misses: Tensor, penalty: Tensor) -> Tensor:
        return misses.square().mean() + penalty
