"""The networks' matrix product, which on a CPU is NumPy's.

NumPy calls BLAS once for each network or subject, so a result does not depend on the others.
torch's CPU product rounds differently as a stack grows, and is ten times slower on one column.
On AMD's processors with AVX-512 it is half as fast at any size.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor


@np.errstate(over="ignore", invalid="ignore")  # as torch does, when training diverges
def _product(A: np.ndarray, B: np.ndarray) -> Tensor:
    if A.shape[2] == 1:  # NumPy leaves BLAS for a column times a row, which has nothing to add up
        return torch.from_numpy(A) * torch.from_numpy(B)
    return torch.from_numpy(A @ B)


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor) -> Tensor:
        ctx.factors = A.numpy(), B.numpy()
        return _product(*ctx.factors)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (A, B), grad = ctx.factors, grads[0].numpy()
        needs_A, needs_B = ctx.needs_input_grad
        return (
            _product(grad, B.mT) if needs_A else None,
            _product(A.mT, grad) if needs_B else None,
        )


def matmul(A: Tensor, B: Tensor) -> Tensor:
    """The products of two stacks, (s, m, k) and (s, k, n), with gradients."""
    if not A.is_cpu:
        return A.bmm(B)
    if A.requires_grad or B.requires_grad:
        return _Matmul.apply(A, B)
    return _product(A.numpy(), B.numpy())


def project(x: Tensor, weight: Tensor) -> Tensor:
    """A linear layer without a bias: x (n, d, inputs) through a weight (outputs, inputs)."""
    return matmul(x, weight.T.expand(len(x), -1, -1))
