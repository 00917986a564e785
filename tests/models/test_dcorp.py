"""The plug-in and the backbones, against torch.distributions and PyTorch Geometric."""

import pytest
import torch
from torch.distributions import Bernoulli, MultivariateNormal, RelaxedBernoulli, kl_divergence
from torch.testing import assert_close
from torch_geometric.nn import DenseGATConv, TopKPooling
from torch_geometric.utils import dense_to_sparse, to_dense_adj

from reggnn import DCoRP, InputError
from reggnn.models.dcorp import bernoulli_kl, relaxed_mask
from reggnn.models.networks.backbones import BACKBONES, Network, top_k
from reggnn.models.networks.layers import Dropout, WeightedGATConv, normalised

D = 10
EDGES = ~torch.eye(D, dtype=torch.bool)
each_backbone = pytest.mark.parametrize("backbone", BACKBONES)


@pytest.fixture
def graphs():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        x, half = torch.randn(4, D, D), torch.rand(4, D, D).triu(1)
        yield x, half + half.mT


@pytest.mark.parametrize("keep", [0.1, 0.7])
def test_both_penalties_are_torchs_divergences(graphs, keep):
    x, adj = (part.double() for part in graphs)
    plugin = DCoRP(D, keep, beta=3).double()
    P = plugin.logits(x, adj).sigmoid()[:, EDGES]
    prior, identity = torch.full_like(P, keep), torch.eye(P.shape[1]).double()
    assert_close(plugin(x, adj)[1], 3 * kl_divergence(Bernoulli(P), Bernoulli(prior)).mean())
    plugin.objective = "gaussian"
    total = kl_divergence(MultivariateNormal(P, identity), MultivariateNormal(prior, identity))
    assert_close(plugin(x, adj)[1], 3 * total.mean() / P.shape[1])


def test_a_certain_edge_has_a_finite_divergence_and_gradient():
    logits = torch.tensor([-200.0, 200.0], requires_grad=True)
    divergence = bernoulli_kl(logits, 0.1)
    assert_close(divergence, -torch.tensor([0.9, 0.1]).log(), atol=1e-4, rtol=0)
    assert torch.autograd.grad(divergence.sum(), logits)[0].isfinite().all()


@pytest.mark.parametrize("temperature", [0.01, 0.1, 1.0])
def test_hard_masks_keep_an_edge_with_frequency_p(graphs, temperature):
    P = graphs[1][0].clamp(0.01, 0.99)
    masks = relaxed_mask(P.logit().expand(4000, D, D), temperature)
    assert torch.equal(masks, masks.mT)
    assert_close((masks > 0.5).float().mean(0), P, atol=0.03, rtol=0)
    theirs = RelaxedBernoulli(torch.tensor(temperature), P).sample((4000,))
    assert_close(masks.std(0), theirs.std(0), atol=0.04, rtol=0)


def test_training_draws_masks_and_prediction_does_not(graphs):
    x, adj = graphs
    signed, plugin = adj - 0.3, DCoRP(D)
    drawn = plugin(x, signed)[0]
    assert not torch.equal(drawn, plugin(x, signed)[0])
    assert_close(drawn, drawn.mT)
    assert torch.equal(drawn[:, ~EDGES], signed[:, ~EDGES])
    expected = signed * plugin.logits(x, signed).sigmoid()
    assert_close(plugin.eval()(x, signed)[0][:, EDGES], expected[:, EDGES])


def test_reordering_the_nodes_reorders_the_mask(graphs):
    (x, adj), order, plugin = graphs, torch.randperm(D), DCoRP(D)
    moved = plugin.logits(x[:, order], adj[:, order][:, :, order])
    assert_close(moved, plugin.logits(x, adj)[:, order][:, :, order])


def test_the_size_of_the_features_does_not_saturate_the_mask(graphs):
    (x, adj), plugin = graphs, DCoRP(D)
    assert_close(plugin.logits(1000 * x, adj), plugin.logits(x, adj))
    assert_close(plugin.logits(0 * x, adj).sigmoid(), torch.full_like(adj, 0.1))


def test_dropout_drops_at_its_rate_and_keeps_the_mean(graphs):
    dropout, ones = Dropout(0.2), torch.ones(20000)
    assert_close(dropout(ones).unique(), torch.tensor([0, 1.25]))
    assert dropout(ones).mean() == pytest.approx(1, abs=0.02)
    assert torch.equal(dropout.eval()(ones), ones)


def test_the_control_keeps_edges_at_the_prior_rate(graphs):
    control, ones = DCoRP(D, keep=0.3, width=0), torch.ones(500, D, D)
    masks, penalty = control(ones, ones)
    assert not list(control.parameters())
    assert (masks[:, EDGES] > 0.5).float().mean() == pytest.approx(0.3, abs=0.01)
    assert penalty == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "bad", [{"keep": 0}, {"keep": 1}, {"beta": -1}, {"temperature": 0}, {"objective": "gauss"}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        DCoRP(D, **bad)


def test_weighted_attention_is_pygs_on_binary_weights(graphs):
    x, adj = graphs
    theirs, ours = DenseGATConv(D, 5), WeightedGATConv(D, 5)
    ours.load_state_dict(theirs.state_dict())
    binary = (adj > 0.6).float()
    assert_close(ours(x, binary), theirs(x, binary))
    assert not torch.allclose(ours(x, binary / 2), ours(x, binary))


def test_dense_top_k_is_pygs(graphs):
    x, adj = graphs
    pool = TopKPooling(D, 0.5)
    batch = torch.arange(len(x)).repeat_interleave(D)
    h, index, weight, batch, *_ = pool(x.flatten(0, 1), *dense_to_sparse(adj), batch)
    ours = top_k(x, adj, pool.select.weight[0], D // 2)
    assert_close(ours.x.flatten(0, 1), h)
    assert_close(ours.adj, to_dense_adj(index, batch, weight))


@each_backbone
def test_the_prediction_loss_alone_reaches_every_estimator(graphs, backbone):
    # Two masks at the default rate would leave so small a graph no edge.
    network = Network(backbone, D, lambda features, _: DCoRP(features, keep=0.5), 2)
    assert len(network.plugins) == (1 if backbone == "reggnn" else 2)
    (network(*graphs)[0] - torch.arange(4)).square().mean().backward()
    for plugin in network.plugins:
        assert plugin.attention.lin.weight.grad.abs().max() > 1e-6
        assert plugin.skip.weight.grad.abs().max() > 1e-6


@each_backbone
def test_a_masked_edge_passes_no_message(graphs, backbone):
    x, adj = graphs
    network = Network(backbone, D, lambda features, _: DCoRP(features), 1).eval()
    first = torch.arange(D) == 0
    cut = first[:, None] ^ first  # the edges of node 0

    def outputs(logit, x, adj):
        network.plugins[0].logits = lambda *_: torch.where(cut, logit, 0.0).expand_as(adj)
        stage, refined = network.stages[0], network.plugins[0](x, adj)[0]
        read = normalised(refined) if network.normalises else refined
        others = stage(x, refined, read).x if backbone == "reggnn" else stage.block(x, read)
        return network(x, adj)[0], others[:, 1:]

    for logit, masked in [(-1000.0, True), (0.0, False)]:
        predicted, others = outputs(logit, x, adj)
        assert torch.equal(outputs(logit, x, adj + cut)[0], predicted) == masked
        changed = outputs(logit, x + first[:, None], adj + cut)[1]
        assert torch.allclose(changed, others, atol=1e-6) == masked
