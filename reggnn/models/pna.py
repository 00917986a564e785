"""Principal neighbourhood aggregation (Corso et al. 2020), in RegGNN's architecture."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from reggnn.errors import unknown
from reggnn.models.networks.activation import Dropout, activate
from reggnn.models.networks.neighbours import neighbour_max
from reggnn.models.networks.product import matmul
from reggnn.models.networks.stack import StackedRegressor
from reggnn.models.networks.training import describe_training
from reggnn.models.networks.weights import Weights

VARIANTS = {"s": (1, 1), "v": (4, 3)}  # how many aggregators and scalers
SCALERS = ("degrees", "histogram")


@dataclass(repr=False, eq=False)
class PNA(StackedRegressor):
    """Two ``PNAConv`` layers on the unweighted graph of positive connections, with self-loops.

    A message is linear, Uᵢ + Vⱼ, so none is ever formed: its sum, mean and variance over the
    neighbours j are matrix products of V, and its maximum is Uᵢ plus that of V.

    Parameters
    ----------
    variant : {"s", "v"}
        ``"s"`` sums. ``"v"`` takes sum, mean, variance and maximum, each as it is, amplified and
        attenuated by the node's degree.
    scalers : {"degrees", "histogram"}
        Variant ``"v"`` amplifies by log(1 + degree) over its mean in training. ``"histogram"``
        divides by the mean of log(1 + count) over the degree histogram instead, as the code of the
        RegGNN paper does.
    hidden, dropout, epochs, learning_rate, weight_decay
        As in `RegGNN`; the paper's learning rate for PNA is lower.
    patience, standardise, impute, device, random_state
        As in `RegGNN`.
    """

    variant: str = "s"
    scalers: str = field(default="degrees", kw_only=True)
    learning_rate: float = field(default=1e-4, kw_only=True)

    @property
    def stack_size(self) -> int:
        """How many of these networks a CPU trains best together."""
        return 12 if self.variant == "v" else super().stack_size

    @property
    def cost(self) -> int:
        """About how many RegGNN steps one step takes, so that a study starts long jobs first."""
        return 25 if self.variant == "v" else 4

    def describe(self) -> str:
        """This model, as a phrase for a methods paragraph."""
        variant = f"variant {self.variant.upper()}"
        if self.variant == "v" and self.scalers == "histogram":
            variant += " with scalers from the degree histogram"
        return (
            f"a principal neighbourhood aggregation network (Corso et al., 2020), {variant}, "
            f"{describe_training(self.epochs, self.patience)}"
        )

    def _layers(self, d: int) -> dict[str, tuple[tuple[int, int], float]]:
        if self.variant not in VARIANTS:
            raise unknown("PNA variant", self.variant, VARIANTS)
        aggregators, scalers = VARIANTS[self.variant]
        layers: dict[str, tuple[tuple[int, int], float]] = {}
        for n, F, out in (("1", d, self.hidden), ("2", self.hidden, 1)):
            pre, post = (2 * F) ** -0.5, ((aggregators * scalers + 1) * F) ** -0.5
            layers |= {
                "target" + n: ((F, F), pre),
                "source" + n: ((F, F), pre),
                "pre_bias" + n: ((1, F), pre),
                "own" + n: ((F, out), post),
                "post" + n: ((aggregators * F, scalers * out), post),
                "post_bias" + n: ((1, out), post),
                "last" + n: ((out, out), out**-0.5),
                "last_bias" + n: ((1, out), out**-0.5),
            }
        return layers

    def _learn_graphs(self, X: np.ndarray) -> None:
        if self.scalers == "degrees":
            counts = _adjacency(X).sum(axis=2)
        elif self.scalers == "histogram":
            counts = np.bincount((X > 0).sum(axis=2).ravel(), minlength=X.shape[1] + 1)
        else:
            raise unknown("kind of PNA scalers", self.scalers, SCALERS)
        self.log_degree_ = np.log1p(counts).mean()

    def _graphs(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        A = _adjacency(X)
        degree = A.sum(axis=2, keepdims=True)
        return A / degree, degree, np.log1p(degree) / self.log_degree_

    def _embed(self, w: Weights, dropout: Dropout | None, *graphs: Tensor) -> Tensor:
        hidden = activate(self._convolve(w, "1", None, *graphs), w["last_bias1"], dropout)
        return self._convolve(w, "2", hidden, *graphs) + w["last_bias2"]

    def _convolve(
        self, w: Weights, n: str, x: Tensor | None, average: Tensor, degree: Tensor, gain: Tensor
    ) -> Tensor:
        """Layer n on features x, less its last bias. None stands for the identity matrix."""
        U, V, bias, own, post = (w[k + n] for k in ("target", "source", "pre_bias", "own", "post"))
        project_first = self.variant == "s" and x is not None
        if project_first:  # a sum commutes with `post`, which here narrows to one column
            U, V, bias = matmul(U, post), matmul(V, post), matmul(bias, post)
        if x is not None:
            U, V, own = matmul(x, U), matmul(x, V), matmul(x, own)
        U, near = U + bias, matmul(average, V)
        mean = U + near
        if self.variant == "s":
            gathered = degree * (mean if project_first else matmul(mean, post))
        else:
            variance = matmul(average, V * V) - near * near
            parts = [degree * mean, mean, variance, U + neighbour_max(average, V)]
            plain, amplified, attenuated = matmul(torch.cat(parts, dim=2), post).chunk(3, dim=2)
            gathered = plain + amplified * gain + attenuated / gain
        mixed = gathered.add_(own).add_(w["post_bias" + n])
        return matmul(mixed, w["last" + n])


def _adjacency(X: np.ndarray) -> np.ndarray:
    return (X > 0) | np.eye(X.shape[1], dtype=bool)
