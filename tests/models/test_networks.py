"""RegGNN and PNA against PyTorch Geometric, and the independence of stacked networks."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from reggnn import PNA, GraphRegressor, InputError, RegGNN
from reggnn.datasets import simulate
from reggnn.models.networks.activation import Dropout
from reggnn.models.networks.stack import StackedRegressor, Subjects
from reggnn.models.networks.weights import StackedWeights
from reggnn.models.registry import make_model
from tests import plain

NAMES = ["reggnn", "pna-s", "pna-v"]
GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def paper(name, **settings):
    return make_model(name, paper=True).set_params(**settings)


def their_layout(model, w):
    """Our weights, or their gradients, under PyTorch Geometric's names and shapes."""
    theirs = {"readout.weight": w["readout"].T, "readout.bias": w["readout_bias"][0]}
    for n, layer in (("1", "first"), ("2", "second")):
        if isinstance(model, RegGNN):
            theirs |= {f"{layer}.lin.weight": w[layer].T, f"{layer}.bias": w[f"{layer}_bias"][0]}
            continue
        scalers = np.hsplit(w["post" + n], 3 if model.variant == "v" else 1)
        theirs |= {
            f"{layer}.pre_nns.0.0.weight": np.vstack([w["target" + n], w["source" + n]]).T,
            f"{layer}.pre_nns.0.0.bias": w["pre_bias" + n][0],
            f"{layer}.post_nns.0.0.weight": np.vstack([w["own" + n], *scalers]).T,
            f"{layer}.post_nns.0.0.bias": w["post_bias" + n][0],
            f"{layer}.lin.weight": w["last" + n].T,
            f"{layer}.lin.bias": w["last_bias" + n][0],
        }
    return theirs


def twin(name, model, X):
    network = plain.Network(name, X, model.hidden, dropout=0)
    ours = their_layout(model, model.weights_)
    for key, parameter in network.named_parameters():
        parameter.data.copy_(torch.tensor(ours[key]))
    return network


def with_isolated_nodes(regions):
    cohort = simulate(5, regions, seed=regions)
    X = cohort.connectomes.copy()
    X[0, 2], X[0, :, 2] = 0, 0
    X[0, 4], X[0, :, 4], X[0, 4, 4] = -0.1, -0.1, 1
    return X, cohort.scores("FIQ")


@pytest.mark.parametrize("regions", [13, 116])
@pytest.mark.parametrize("name", NAMES)
def test_outputs_and_gradients_equal_pytorch_geometric(name, regions):
    X, y = with_isolated_nodes(regions)
    model = paper(name, epochs=0).fit(X, y)
    if name == "pna-v":  # many neighbours then tie for each maximum of the first layer
        model.weights_["source1"] = np.round(model.weights_["source1"] * 32) / 32
    network = twin(name, model, X)
    assert_allclose(model.predict(X), network.predict(X), rtol=1e-4, atol=1e-5)

    weights = {k: torch.tensor(w[None], requires_grad=True) for k, w in model.weights_.items()}
    model._forward(weights, None, *model._inputs(X[:1])).backward()
    network(network.graph(X[0])).backward()
    ours = their_layout(model, {k: w.grad[0].numpy() for k, w in weights.items()})
    for key, parameter in network.named_parameters():
        assert parameter.grad.abs().max() > 0
        assert_allclose(ours[key], parameter.grad, atol=1e-4 * float(parameter.grad.abs().max()))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])
def test_reggnns_written_gradients_equal_autograds_under_dropout(device):
    X, y = with_isolated_nodes(30)
    models = [RegGNN(epochs=1, random_state=seed).fit(X, y) for seed in range(len(X))]
    weights = StackedWeights([each.weights_ for each in models], torch.device(device)).by_name
    graphs, scores = [A.to(device) for A in models[0]._inputs(X)], torch.tensor(y[:, None, None])
    step = weights, Dropout(np.arange(len(X)), 3, 0.4), Subjects(graphs, scores.float().to(device))
    written, derived = (kind._gradients(models[0], *step) for kind in (RegGNN, StackedRegressor))
    torch.testing.assert_close(written, derived, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_training_steps_equal_pytorch_geometric(name):
    X, y = with_isolated_nodes(24)
    start = paper(name, epochs=0).fit(X, y)
    network = twin(name, start, X).fit(X, y, epochs=6)
    model = paper(name, epochs=6, dropout=0).fit(X, y)
    before, after = their_layout(start, start.weights_), their_layout(model, model.weights_)
    for key, parameter in network.named_parameters():
        moved = np.linalg.norm(after[key] - before[key])
        assert np.linalg.norm(after[key] - parameter.detach().numpy()) < 0.01 * moved
    assert_allclose(model.predict(X), network.predict(X), rtol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_weights_start_as_widely_as_pytorch_geometrics(name):
    X, y = with_isolated_nodes(116)
    model = paper(name, epochs=0).fit(X, y)
    ours = their_layout(model, model.weights_)
    torch.manual_seed(0)
    for key, parameter in plain.Network(name, X).named_parameters():
        if parameter.numel() >= 64:
            assert np.abs(ours[key]).max() == pytest.approx(parameter.abs().max().item(), rel=0.1)


@pytest.mark.parametrize("regions", [7, 39, 80])
@pytest.mark.parametrize("name", NAMES)
def test_a_network_is_the_same_to_the_bit_in_any_company(name, regions):
    cohort = simulate(12, regions)
    X, y = cohort.connectomes, cohort.scores("FIQ")
    rng = np.random.default_rng(regions)
    sets = [rng.choice(12, rng.integers(2, 6), replace=False) for _ in range(19)]
    stack = [paper(name, epochs=2, random_state=seed) for seed in range(19)]
    stack[0].fit_together(stack, [(X[rows], y[rows]) for rows in sets])
    for i in (0, 7, 18):
        alone = clone(stack[i]).fit(X[sets[i]], y[sets[i]])
        for key, weights in alone.weights_.items():
            assert_array_equal(weights, stack[i].weights_[key])
        assert_array_equal(alone.predict(X)[3:4], stack[i].predict(X[3:4]))


def test_early_stopping_is_the_same_in_any_company_and_curbs_overfitting():
    cohort = simulate(160, regions=30, effect=0)
    X, y = cohort.connectomes, cohort.scores("FIQ")
    stack = [RegGNN(epochs=60, learning_rate=0.003, random_state=seed) for seed in range(3)]
    RegGNN.fit_together(stack, [(X[:n], y[:n]) for n in (60, 56, 20)])
    assert_array_equal(clone(stack[1]).fit(X[:56], y[:56]).predict(X), stack[1].predict(X))
    unstopped = clone(stack[0]).set_params(patience=None).fit(X[:60], y[:60])
    assert stack[0].score(X[60:], y[60:]) > unstopped.score(X[60:], y[60:]) + 0.1


def test_dropout_and_the_seed_change_the_result(small):
    X, y = small.connectomes[:8], small.scores("FIQ")[:8]
    variants = [{}, {"dropout": 0}, {"random_state": 1}]
    assert len({RegGNN(epochs=2, **v).fit(X, y).predict(X)[0] for v in variants}) == 3


def test_reggnn_learns_a_planted_effect():
    cohort = simulate(150, regions=12, effect=2)
    X, y = cohort.connectomes, cohort.scores("FIQ")
    assert RegGNN(epochs=30).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.2


def test_histogram_scalers_average_over_the_degree_histogram():
    X = np.array([np.eye(3), np.eye(3)])
    X[0, 0, 1] = X[0, 1, 0] = 0.5  # four regions of degree 1, and two of degree 2
    degrees, histogram = (
        PNA("v", scalers=scalers, epochs=0, impute=False).fit(X, [0, 1])
        for scalers in ("degrees", "histogram")
    )
    assert degrees.log_degree_ == pytest.approx(np.log1p([1, 1, 1, 1, 2, 2]).mean())
    assert histogram.log_degree_ == pytest.approx(np.log1p([0, 4, 2, 0]).mean())
    assert (degrees.predict(X) != histogram.predict(X)).all()
    with pytest.raises(InputError, match="Did you mean 'histogram'"):
        PNA(scalers="histograms").fit(X, [0, 1])


@pytest.mark.parametrize(
    ("model", "phrase"),
    [
        (RegGNN(epochs=1, patience=None), "RegGNN (Hanik et al., 2022), trained for 1 epoch"),
        (PNA(epochs=1000), "variant S, trained for at most 1,000 epochs, stopping early"),
        (PNA("v", scalers="histogram"), "variant V with scalers from the degree histogram, "),
        (GraphRegressor("gat"), "the gat backbone, trained for at most 30 epochs"),
        (GraphRegressor(dcorp="full"), "D-CoRP (Hu et al., 2024; full, efficient objective), "),
    ],
)
def test_a_network_describes_its_settings(model, phrase):
    assert phrase in model.describe()


@pytest.mark.parametrize("name", [*NAMES, "gcn", "gat+dcorp"])
def test_cuda_without_a_working_gpu_is_a_clear_error(name, small, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # listed, but with no driver
    with pytest.raises(InputError, match="no GPU"):
        make_model(name).set_params(device="cuda").fit(small.connectomes, small.scores("FIQ"))


@GPU
@pytest.mark.parametrize("name", NAMES)
def test_cuda_agrees_with_the_cpu(name, small):
    X, y = small.connectomes, small.scores("FIQ")
    predictions = []
    for device in ("cpu", "cuda"):
        stack = [paper(name, epochs=3, device=device, random_state=seed) for seed in range(3)]
        stack[0].fit_together(stack, [(X[:n], y[:n]) for n in (8, 7, 5)])
        predictions.append([model.predict(X) for model in stack])
    assert_allclose(*predictions, atol=1e-2 * np.abs(predictions).max())


@pytest.mark.parametrize("name", NAMES)
def test_a_step_keeps_every_tensor_on_its_device(name, small):
    """torch's data-free ``meta`` device takes the GPU's branches, and refuses a stray tensor."""
    model = paper(name, epochs=0).fit(small.connectomes, small.scores("FIQ"))
    weights = {
        k: torch.tensor(w[None], device="meta", requires_grad=True)
        for k, w in model.weights_.items()
    }
    graphs = [graph.to("meta") for graph in model._inputs(small.connectomes[:1])]
    model._forward(weights, Dropout(np.arange(1), 0, 0.1), *graphs).backward()
    assert all(w.grad.is_meta and w.grad.shape == w.shape for w in weights.values())
