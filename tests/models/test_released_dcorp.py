"""D-CoRP under the authors protocol, against PyTorch's and PyTorch Geometric's own parts."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.distributions import MultivariateNormal, kl_divergence
from torch.testing import assert_close
from torch_geometric.nn import DenseGATConv, DenseGCNConv
from torch_geometric.utils import to_dense_adj

from reggnn import evaluate, load_model
from reggnn.models.dcorp import ReleasedDCoRP
from reggnn.models.networks import recipes
from reggnn.models.networks.backbones import Network
from reggnn.models.networks.layers import BoundedGINConv, GATConv, GCNConv, normalised
from reggnn.models.networks.recipes import Released
from reggnn.models.registry import BACKBONES, make_model

D = 20


@pytest.fixture
def x(small):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield torch.tensor(small.connectomes[:8], dtype=torch.float32)


def plugin(features, nodes):
    return ReleasedDCoRP(features, temperature=0.01, objective="gaussian", width=nodes)


@pytest.mark.parametrize(("ours", "theirs"), [(GCNConv, DenseGCNConv), (GATConv, DenseGATConv)])
def test_a_layer_with_its_own_self_loops_is_pygs(x, ours, theirs):
    ours, theirs, adj = ours(D, 5), theirs(D, 5), x * (x.abs() < 0.3)
    ours.load_state_dict(theirs.state_dict())
    x.requires_grad_(), adj.requires_grad_()
    outputs = ours(x, normalised(adj) if isinstance(ours, GCNConv) else adj), theirs(x, adj)
    assert_close(*outputs)
    gradients = [
        torch.autograd.grad(out.square().sum(), [x, adj, *own.parameters()], allow_unused=True)
        for out, own in zip(outputs, (ours, theirs), strict=True)
    ]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_a_bounded_sum_ignores_how_strongly_a_subject_is_connected(x):
    layer, adj = BoundedGINConv(torch.nn.Identity()), x.clamp(min=0)
    assert_close(layer(x, 50 * adj), layer(x, adj))
    assert layer(torch.ones_like(x), adj).amax((1, 2)).tolist() == pytest.approx([2] * len(x))


def test_the_penalty_is_the_divergence_of_normals_summed_over_rows_and_subjects(x):
    released = plugin(D, D)
    P, identity = released.logits(x, x).sigmoid(), torch.eye(D)
    prior = MultivariateNormal(torch.full_like(P, 0.1), identity)
    assert_close(released(x, x)[1], kl_divergence(MultivariateNormal(P, identity), prior).sum())
    assert not torch.allclose(P, P.mT)


@pytest.mark.parametrize("P", [0.1, 0.47, 0.5, 0.55])
def test_the_mask_is_distributed_as_one_from_a_hundred_uniform_draws(x, P):
    released, ones = plugin(D, 0).eval(), torch.ones(50, D, D)
    released.keep = P
    plain = ((torch.rand(100, ones.numel()).mean(0) + P - 1) / 0.01).sigmoid()
    levels = torch.tensor([0.05, 0.25, 0.5, 0.75, 0.95])
    assert_close(
        *(m.quantile(levels).log() for m in (released(ones, ones)[0], plain)), atol=0.2, rtol=0
    )


@pytest.mark.parametrize(
    ("backbone", "shapes"),
    [
        ("gcn", [(116, 116), (116, 128)]),
        ("diffpool", [(29, 29), (8, 8)]),
        ("topk", [(29, 116), (8, 128)]),
    ],
)
def test_each_stage_has_the_authors_nodes_and_width(backbone, shapes):
    features = adj = torch.rand(2, 116, 116)
    for stage, shape in zip(Network(backbone, 116, plugin, 0, True).stages, shapes, strict=True):
        features, adj, *_ = stage(features, adj, normalised(adj))
        assert features.shape[1:] == shape
        assert adj.any() == (backbone != "topk")


def test_edges_that_are_numbered_across_a_batch_vanish_from_a_later_subjects_matrix():
    """The behaviour of PyTorch Geometric by which the authors' TopK loses its edges."""
    first = torch.tensor([[0, 1], [1, 0]])
    assert to_dense_adj(first, max_num_nodes=2).any()
    assert not to_dense_adj(first + 2, max_num_nodes=2).any()


def test_training_is_adam_with_a_stepped_rate_on_the_summed_loss(x, monkeypatch):
    monkeypatch.setattr(recipes, "RATE_CUTS", (2, 4))
    x, y = x.double(), torch.linspace(10, 30, len(x)).double()
    network = Network("diffpool", D, plugin, 0, True).double()
    torch.nn.init.constant_(network.readout[-2].bias, 5)  # so that its ReLU passes a gradient
    plain, hollow = deepcopy(network), x * (1 - torch.eye(D))
    adam = torch.optim.Adam(plain.parameters(), 0.03, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.MultiStepLR(adam, [2, 4])
    recipe = Released(network, x, y, 256, 0.03)
    for epoch in range(1, 7):
        adam.zero_grad()
        predicted, penalty = plain.train()(hollow, hollow)
        ((predicted - y).square().mean() + penalty).backward()
        adam.step()
        schedule.step()
        recipe.train_epoch(epoch, np.random.RandomState(0))
        predicted, penalty = plain.eval()(hollow, hollow)
        expected = (predicted - y).abs().mean(), (predicted - y).square().mean() + penalty
        assert_allclose(recipe.judge(x, y), [each.item() for each in expected], 1e-4)


def test_the_epoch_of_least_loss_is_kept_and_training_goes_on(small, monkeypatch):
    judged = [[1, 9], [5, 2], [1, 2.01], [1, np.nan], [1, 3]]
    monkeypatch.setattr(Released, "judge", lambda *_: judged.pop(0))
    model = make_model("gcn", released=True, epochs=5).fit(small.connectomes, small.scores("age"))
    assert (model.epochs_, model.kept_epoch_) == (5, 2)


def test_the_plug_in_learns_to_remove_every_edge(small):
    X, y = small.connectomes, small.scores("age")
    early, late = (make_model("gcn+dcorp", released=True, epochs=n).fit(X, y) for n in (1, 60))
    assert early.over_half_ > 0.1
    assert late.over_half_ < 0.01
    assert late.density_ < 0.15


@pytest.mark.parametrize("backbone", BACKBONES)
def test_nothing_is_carried_from_one_fit_to_the_next(backbone, small):
    X, y = small.connectomes, small.scores("age")
    fresh, used = (make_model(f"{backbone}+dcorp-full", released=True, epochs=2) for _ in "ab")
    used.fit(X[30:], y[30:]).fit(X[:30], y[:30])
    for name, weights in fresh.fit(X[:30], y[:30]).weights_.items():
        assert_array_equal(used.weights_[name], weights)


def test_the_protocol_sets_the_authors_settings_and_its_model_is_saved(small, tmp_path):
    options = {"protocol": "authors", "measures": "none", "epochs": 20, "jobs": 1}
    results = evaluate(small, "age", models="sage+dcorp", out=tmp_path, **options)
    settings = results.run["parameters"]["models"]["sage+dcorp"]
    assert settings["released"] and settings["batch_size"] == 256
    predicted = load_model(tmp_path).predict(small)
    assert_array_equal(predicted, results.model.predict(small))
    assert predicted.std() > 0
