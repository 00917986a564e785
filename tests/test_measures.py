import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from reggnn import load_cohort, measures
from reggnn.measures import MEASURES, PairFeatures
from tests import plain


def check(X, shrinkage, measure, tolerance=1e-4):
    expected = plain.features(measure, *plain.spd(X, shrinkage))
    found = PairFeatures(X, shrinkage).features(measure, 0, 1)[0]
    # tm and cns have entries at or near 0, which are judged against the vector's size.
    floor = tolerance * np.abs(expected).max() if measure in ("tm", "cns") else 0
    assert_allclose(found, expected, rtol=tolerance, atol=floor)


@pytest.mark.parametrize("shrinkage", [0, 0.3])
@pytest.mark.parametrize("measure", MEASURES)
def test_singular_connectomes_agree_with_morphomatics_and_networkx(measure, shrinkage):
    check(load_cohort("simulated").connectomes[:2], shrinkage, measure)


@pytest.mark.parametrize("measure", MEASURES)
def test_real_connectomes_agree_with_morphomatics_and_networkx(real, measure):
    # Closeness rests on the smallest entries of a logarithm with eigenvalues near 1e-10. Ours and
    # morphomatics' each differ by up to 5e-4 from that of a 40-digit logarithm.
    tolerance = 1e-3 if measure in ("cc", "cnu", "cns") else 1e-4
    for pair in ([0, 100], [57, 225]):
        check(real("paper-nt").connectomes[pair], 0, measure, tolerance)


@pytest.mark.parametrize("clip", [-1, 0], ids=["signed", "clipped, and so indefinite"])
@pytest.mark.parametrize("measure", MEASURES)
def test_released_measures_agree_with_networkx(measure, clip):
    X = load_cohort("simulated").connectomes[:2].clip(clip)
    expected = plain.released_features(measure, *X)
    found = PairFeatures(X, 0, released=True).features(measure, 0, 1)[0]
    assert_allclose(found, expected, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_sparse_graphs_agree_with_networkx(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(3, 40)
    S = np.triu(rng.normal(size=(d, d)) * (rng.random((d, d)) < 2 / d))
    S += S.T
    assert_allclose(measures.degree(S), plain.centrality("dc", S), rtol=1e-5)
    assert_allclose(measures.closeness(S), plain.centrality("cc", S), rtol=1e-5)
    chain = np.eye(d, k=1) * rng.uniform(0.8, 1, d)  # bipartite: power iteration never settles
    chain += chain.T
    assert_allclose(measures.eigenvector(chain), plain.centrality("ec", chain), atol=1e-5)


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("measure", MEASURES)
def test_the_table_changes_nothing_and_twins_are_finite(small, measure, released):
    pairs = PairFeatures(small.connectomes[[0, 1, 2, 3, 0]], 0.3, [measure], released=released)
    direct = pairs.features(measure, [0, 3, 4], [2, 1, 0])
    pairs.tabulate(jobs=2)
    assert_array_equal(pairs.features(measure, [0, 3, 4], [2, 1, 0]), direct)
    assert np.isfinite(direct).all()
