import numpy as np
import pytest
import torch
from threadpoolctl import ThreadpoolController, threadpool_limits
from torch.testing import assert_close

from reggnn.models.networks.activation import Dropout, activate, plain_activate
from reggnn.models.networks.neighbours import (
    dense_neighbour_max,
    neighbour_max,
    ranked_neighbour_max,
)
from reggnn.models.networks.norm import RectifiedNorm
from reggnn.models.networks.product import matmul
from reggnn.models.networks.training import one_thread

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])


def value_and_gradients(function, *inputs):
    out = function(*inputs)
    weights = torch.randn(out.shape, generator=torch.Generator().manual_seed(0))
    return out, *torch.autograd.grad(
        out, [x for x in inputs if getattr(x, "requires_grad", False)], weights
    )


@pytest.mark.parametrize("seed", range(40))
def test_matmul_equals_torch_for_any_shape_and_layout(seed):
    rng = np.random.default_rng(seed)
    m, k, n = rng.choice([1, 2, 4, 5, 6, 7, 16, 17, 63, 64, 65, 130], 3)

    def matrix(rows, columns):
        wide = torch.tensor(rng.normal(size=(3, 270, 270)), dtype=torch.float32)
        layouts = [wide, wide.mT, wide[:, ::2, ::2], wide[:1].expand(3, -1, -1)]
        return layouts[rng.integers(4)][:, :rows, :columns].requires_grad_()

    A, B = matrix(m, k), matrix(k, n)
    ours, theirs = (value_and_gradients(f, A, B) for f in (matmul, torch.bmm))
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_neighbour_max_equals_the_broadcast_form_ties_included(seed):
    rng = np.random.default_rng(seed)
    d, width = rng.integers(2, 70, 2)
    A = torch.tensor((rng.random((2, d, d)) < rng.random()) | np.eye(d, dtype=bool)).float()
    V = torch.tensor(rng.normal(size=(2, d, width)).round(seed % 3)).float().requires_grad_()
    assert_close(*(value_and_gradients(f, A, V) for f in (neighbour_max, dense_neighbour_max)))


@each_device
@pytest.mark.parametrize(("d", "density"), [(2, 0), (116, 0.5), (116, 1), (1100, 0.003)])
def test_the_ranked_maximum_equals_the_broadcast_form(device, d, density):
    rng = np.random.default_rng(d)
    A = torch.tensor((rng.random((2, d, d)) < density) | np.eye(d, dtype=bool)).float()
    V = torch.tensor(rng.permutation(2 * d * 3).reshape(2, d, 3) - d).float().requires_grad_()

    def ours(A, V):
        return ranked_neighbour_max(A.to(device), V.to(device)).cpu()

    assert_close(*(value_and_gradients(f, A, V) for f in (ours, dense_neighbour_max)))
    assert_close(ours(A, V // 50), dense_neighbour_max(A, V // 50))  # with ties


@GPU
def test_the_maximum_over_a_thousand_regions_needs_little_gpu_memory():
    A, V = torch.rand(2, 12, 1000, 1000, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    neighbour_max(A, V.requires_grad_()).sum().backward()
    assert torch.cuda.max_memory_allocated() < 1.5e9  # broadcasting takes 48 GB


@each_device
@pytest.mark.parametrize("width", [1, 7, 64])
def test_the_fused_activation_equals_torchs(width, device):
    generator = torch.Generator().manual_seed(width)
    dropout = Dropout(np.array([0, 1, 2**31 - 1]), 5, 0.3)
    Z, bias = (torch.randn(3, d, width, generator=generator, requires_grad=True) for d in (9, 1))
    ours = value_and_gradients(lambda Z, bias: activate(Z.clone(), bias, dropout), Z, bias)

    def plain(Z, bias):
        return plain_activate(Z.to(device), bias.to(device), dropout).cpu()

    assert_close(ours, value_and_gradients(plain, Z, bias))


@pytest.mark.parametrize("seed", range(8))
def test_the_compiled_normalisation_equals_torchs(seed):
    rng = np.random.default_rng(seed)
    n, d, width = rng.integers(2, 40, 3)
    x = torch.tensor(rng.normal(seed % 3, 10.0 ** (seed % 2), (n, d, width))).float()
    x[:, 0] = -1  # a node that ReLU silences
    ours, theirs = RectifiedNorm(d), torch.nn.BatchNorm1d(d)
    ours.weight.data, ours.bias.data = torch.tensor(rng.normal(size=(2, d))).float()
    theirs.load_state_dict(ours.state_dict())
    x.requires_grad_()
    for training in (True, False):
        ours.train(training), theirs.train(training)
        found = value_and_gradients(lambda x, *_: ours(x), x, *ours.parameters())
        expected = value_and_gradients(lambda x, *_: theirs(x.relu()), x, *theirs.parameters())
        assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_dropout_masks_are_independent_draws_at_the_rate():
    drawn = (Dropout(np.arange(4), step, 0.1) for step in range(10))
    masks = np.array([activate(torch.ones(4, 100, 50), torch.zeros(4, 1, 50), d) for d in drawn])
    assert np.unique(masks) == pytest.approx([0, 1 / 0.9])
    assert (masks == 0).mean() == pytest.approx(0.1, abs=0.003)
    rows = masks.reshape(40, -1)
    rows = np.vstack([rows, np.roll(rows, 1, axis=1)])
    assert np.abs(np.corrcoef(rows) - np.eye(80)).max() < 0.07


def test_networks_run_blas_on_one_thread_and_hand_the_others_back():
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    if not libraries:
        pytest.skip("needs a BLAS whose threads can be set")
    with threadpool_limits(2):
        with one_thread():
            assert {blas.num_threads for blas in libraries} == {1}
        assert {blas.num_threads for blas in libraries} == {2}
