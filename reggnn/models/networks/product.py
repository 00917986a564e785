"""The matrix product of stacked networks.

NumPy calls BLAS once for each network, so a result does not depend on the rest of the stack.
torch's CPU product rounds differently as a stack grows, and is ten times slower on one column.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor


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
