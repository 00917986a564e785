"""RegGNN (Hanik et al., section 2.2)."""

import numpy as np
from torch import Tensor

from reggnn.models.networks.activation import Dropout, activate, before_activation
from reggnn.models.networks.product import matmul
from reggnn.models.networks.stack import StackedRegressor, Subjects, read_out
from reggnn.models.networks.training import describe_training
from reggnn.models.networks.weights import Weights


class RegGNN(StackedRegressor):
    """Two graph convolutions on the positive connections, then a linear read-out over regions.

    With Â the normalised adjacency, the prediction is wᵀ(Â dropout(ReLU(Â W₁ + b₁)) W₂ + b₂) + b.

    Parameters
    ----------
    hidden : int
        Width of the first convolution.
    dropout, epochs, learning_rate, weight_decay
        Training settings; the defaults are the paper's.
    patience : int or None
        A tenth of the training subjects is held out. The epoch with their least error is kept, and
        training ends this many epochs after it. With None, as in the paper, or under 46 subjects,
        all are trained on for all the epochs.
    standardise : bool
        Train on scores standardised over the training subjects. The paper uses raw scores.
    impute : bool
        Put the edges of dead regions at the training mean. The paper leaves them at 0.
    device : str
        ``"cpu"`` or ``"cuda"``.
    random_state : int
        Seeds the first weights and the dropout.
    """

    def describe(self) -> str:
        """This model, as a phrase for a methods paragraph."""
        return f"RegGNN (Hanik et al., 2022), {describe_training(self.epochs, self.patience)}"

    def _layers(self, d: int) -> dict[str, tuple[tuple[int, int], float]]:
        return {
            "first": ((d, self.hidden), (6 / (d + self.hidden)) ** 0.5),
            "first_bias": ((1, self.hidden), 0),
            "second": ((self.hidden, 1), (6 / (self.hidden + 1)) ** 0.5),
            "second_bias": ((1, 1), 0),
        }

    def _graphs(self, X: np.ndarray) -> tuple[np.ndarray]:
        A = np.maximum(X, 0, dtype=np.float32, order="C")
        np.einsum("nii->ni", A)[:] = 1
        root = A.sum(axis=2, keepdims=True) ** -0.5
        A *= root
        A *= root.mT
        return (A,)

    def _embed(self, w: Weights, dropout: Dropout | None, *graphs: Tensor) -> Tensor:
        return _convolve(w, dropout, *graphs)[1]

    def _gradients(self, w: Weights, dropout: Dropout, subjects: Subjects) -> Weights:
        """The chain rule, written out: autograd takes longer than so small a network's sums."""
        (A,) = subjects.graphs  # which is symmetric
        hidden, regions = _convolve(w, dropout, A)
        at_output = 2 * (read_out(w, regions) - subjects.scores)
        at_regions = at_output * w["readout"]
        at_messages = matmul(A, at_regions)
        at_hidden = at_messages * w["second"].mT
        at_first, at_first_bias = before_activation(hidden, at_hidden, dropout.rate)
        return {
            "first": matmul(A, at_first),
            "first_bias": at_first_bias,
            "second": matmul(hidden.mT, at_messages),
            "second_bias": at_regions.sum(dim=1, keepdim=True),
            "readout": at_output * regions,
            "readout_bias": at_output,
        }


def _convolve(w: Weights, dropout: Dropout | None, A: Tensor) -> tuple[Tensor, Tensor]:
    """What the first convolution and the second give."""
    hidden = activate(matmul(A, w["first"]), w["first_bias"], dropout)  # the features are I
    return hidden, matmul(A, matmul(hidden, w["second"])) + w["second_bias"]
