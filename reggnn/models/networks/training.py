"""What the training of every network shares: its device, its held-out subjects and its step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn
from torch.optim.adam import adam

from reggnn.errors import InputError


def find_device(name: str) -> torch.device:
    """The CPU, or a CUDA device that is really there."""
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdigit()):
        raise InputError(f"The device must be cpu, cuda or cuda:N; got {name!r}.")
    if kind == "cuda":
        # A machine can list GPUs that its driver cannot run.
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if int(index or 0) >= gpus:
            raise InputError(
                f"There is no GPU {name!r}: torch {torch.__version__} sees {gpus}. Use the device "
                "cpu, or a machine with a GPU and a CUDA build of torch."
            )
    return torch.device(name)


@cache
def _blas() -> ThreadpoolController:
    """Found once: the search of the loaded libraries takes longer than a prediction."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch and BLAS on one thread, so that rounding does not depend on the machine's cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    # Weight decay drives idle weights to denormal numbers, which are slow and mean nothing.
    torch.set_flush_denormal(True)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def hold_out(scores: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """The training subjects who decide when to stop: every tenth by score, to span the range.

    Under five would stop training on noise, so a small set holds out nobody.
    """
    held = np.lexsort((rng.random(len(scores)), scores))[5::10]
    return held if len(held) >= 5 else held[:0]


def describe_training(epochs: int, patience: int | None) -> str:
    """How long a network is trained, as a phrase for a methods paragraph."""
    length = "1 epoch" if epochs == 1 else f"{epochs:,} epochs"
    if patience is None:
        return f"trained for {length}"
    return f"trained for at most {length}, stopping early on a tenth of any training set over 45"


class Adam:
    """Adam in torch's functional form, which changes `weights` in place.

    The optimiser object is slower, and spends a second of each process on importing a compiler.
    """

    def __init__(self, weights: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        self.weights = [w.detach() for w in weights]  # the same memory, outside autograd
        self.learning_rate = learning_rate  # may be changed between steps
        self._adam = partial(
            adam,
            exp_avgs=[torch.zeros_like(w) for w in weights],
            exp_avg_sqs=[torch.zeros_like(w) for w in weights],
            max_exp_avg_sqs=[],
            state_steps=[torch.zeros((), device=w.device) for w in weights],
            weight_decay=weight_decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            fused=True,
        )

    def step(self, gradients: Sequence[Tensor]) -> None:
        """Move each weight against its gradient."""
        # The fused step reads each gradient in memory order, so it must be laid out as its weight.
        self._adam(self.weights, [g.contiguous() for g in gradients], lr=self.learning_rate)


class Trainer:
    """Adam on the mean squared error of a network, which returns predictions and a penalty."""

    def __init__(self, network: nn.Module, learning_rate: float, weight_decay: float) -> None:
        self.network, self.weights = network, list(network.parameters())
        self.adam = Adam([*self.weights], learning_rate, weight_decay)

    def step(self, inputs: tuple, scores: Tensor) -> None:
        """Take one step on a mini-batch."""
        predicted, penalty = self.network(*inputs)
        loss = nn.functional.mse_loss(predicted, scores) + penalty
        self.adam.step(torch.autograd.grad(loss, self.weights))
