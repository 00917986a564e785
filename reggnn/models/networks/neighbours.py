"""PNA's maximum over neighbours, which torch does slowly and in much memory."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from reggnn.compiled import LANES, kernel

TIE = np.int32(-1)
RANKS = 500  # powers of 4 that a double can hold


@kernel
def _contest(best: Any, holder: Any, value: Any, j: Any) -> tuple[Any, Any]:
    """The maximum so far and its holder, once neighbour j has offered its value."""
    unless_beaten = TIE if value == best else holder
    return max(value, best), np.int32(j) if value > best else unless_beaten


@kernel
def _max_forward(A: np.ndarray, V: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's maximum over its neighbours, and which neighbour has it, or `TIE`."""
    stack, d, F = V.shape
    out, winner = np.empty_like(V), np.empty(V.shape, dtype=np.int32)
    # Padded rows vectorise whole, a list of neighbours spares a branch that cannot be predicted,
    # and four neighbours a pass spare memory traffic. Row d fills up the last four, and never wins.
    width, lowest = -(-F // LANES) * LANES, np.finfo(V.dtype).min
    rows, neighbours = np.full((d + 1, width), lowest, V.dtype), np.empty(d + 4, dtype=np.uint32)
    best, holder = np.empty(width, dtype=V.dtype), np.empty(width, dtype=np.int32)
    for s in range(stack):
        for i in range(d):
            for f in range(F):
                rows[i, f] = V[s, i, f]
        for i in range(d):
            count = 0
            for j in range(d):
                neighbours[count] = j
                count += A[s, i, j] > 0
            neighbours[count : count + 4] = d
            for f in range(width):
                best[f], holder[f] = lowest, TIE
            for n in range(0, count, 4):
                j, k, m, q = neighbours[n], neighbours[n + 1], neighbours[n + 2], neighbours[n + 3]
                for f in range(width):
                    top, who = _contest(best[f], holder[f], rows[j, f], j)
                    top, who = _contest(top, who, rows[k, f], k)
                    top, who = _contest(top, who, rows[m, f], m)
                    best[f], holder[f] = _contest(top, who, rows[q, f], q)
            for f in range(F):
                out[s, i, f], winner[s, i, f] = best[f], holder[f]
    return out, winner


@kernel
def _max_backward(
    A: np.ndarray, V: np.ndarray, out: np.ndarray, winner: np.ndarray, grad: np.ndarray
) -> np.ndarray:
    stack, d, F = V.shape
    result = np.zeros_like(V)
    for s in range(stack):
        # Ties are rare, and a loop that has no place for them is twice as fast.
        for i in range(d):
            for f in range(F):
                if winner[s, i, f] != TIE:
                    result[s, np.uint32(winner[s, i, f]), f] += grad[s, i, f]
        if winner[s].min() == TIE:
            for i, f in np.argwhere(winner[s] == TIE):
                tied = 0
                for j in range(d):
                    tied += A[s, i, j] > 0 and V[s, j, f] == out[s, i, f]
                for j in range(d):
                    if A[s, i, j] > 0 and V[s, j, f] == out[s, i, f]:
                        result[s, j, f] += grad[s, i, f] / tied
    return result


class _NeighbourMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, V: Tensor) -> Tensor:
        inputs = A.contiguous().numpy(), V.detach().contiguous().numpy()
        out, winner = _max_forward(*inputs)
        ctx.arrays = (*inputs, out, winner)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor]:
        A, V, out, winner = ctx.arrays
        return None, torch.from_numpy(_max_backward(A, V, out, winner, grads[0].numpy()))


def dense_neighbour_max(A: Tensor, V: Tensor) -> Tensor:
    """`neighbour_max` the plain way, against which the others are checked and timed."""
    return torch.where(A[..., None] > 0, V[:, None], -torch.inf).amax(dim=2)


def ranked_neighbour_max(A: Tensor, V: Tensor) -> Tensor:
    """`neighbour_max` by a sort and a matrix product, for a GPU. It holds nothing of size d³.

    The node of rank r weighs 4ʳ, which outweighs all below it together. The exponent of the sum
    over a node's neighbours thus tells the highest rank among them.
    """
    order, linked = V.detach().argsort(dim=1), (A > 0).double()
    top = torch.zeros_like(order)
    for start in range(0, V.shape[1], RANKS):
        nodes = order[:, start : start + RANKS]
        powers = 4.0 ** torch.arange(nodes.shape[1], dtype=torch.double, device=V.device)
        weights = linked.new_zeros(V.shape).scatter_(1, nodes, powers[:, None].expand(nodes.shape))
        total = linked.bmm(weights)
        rank = start + total.frexp().exponent // 2  # the exponent is 2r + 1, or 2r if pow errs
        top = torch.where(total > 0, rank, top)
    return V.gather(1, order.gather(1, top))


def neighbour_max(A: Tensor, V: Tensor) -> Tensor:
    """The largest V[s, j] among the j with A[s, i, j] > 0.

    Neighbours that tie share the gradient equally. On a GPU one of them gets it all.
    """
    return _NeighbourMax.apply(A, V) if V.is_cpu else ranked_neighbour_max(A, V)
