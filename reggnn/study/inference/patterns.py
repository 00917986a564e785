"""Which edges, regions and networks carry a model's prediction."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from reggnn.cohort import Cohort, dead_regions
from reggnn.features import Edges, adjust, fit_adjustment
from reggnn.study.design.plan import Design
from reggnn.study.design.sample import Sample
from reggnn.study.inference.certainty import Family, adjusted_p, correlate, stability, standardised
from reggnn.study.inference.verdict import is_flat
from reggnn.study.rows import Row
from reggnn.threads import map_rows

NETWORK_COLUMNS = ["network", "partner", "edges", "pattern", "p_adjusted"]
FEWEST_PERMUTATIONS = 40  # with which edges and networks together can reach a p under 0.05


class Patterns(NamedTuple):
    """The files of those names. Edges and networks are empty where the model learned nothing."""

    edges: pd.DataFrame
    regions: pd.DataFrame
    networks: pd.DataFrame


def _atlas(cohort: Cohort) -> pd.DataFrame:
    atlas, d = cohort.regions, cohort.connectomes.shape[1]
    if atlas is None:
        return pd.DataFrame({"region": [f"region {n + 1}" for n in range(d)]})
    regions = atlas.filter(["name", "x", "y", "z", "network"]).rename(columns={"name": "region"})
    if "network" in regions:
        regions["network"] = regions["network"].astype("str").fillna("unassigned")
    return regions.reset_index(drop=True)


def _network_pairs(regions: pd.DataFrame) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The pairs of networks that have edges, and the (edges, pairs) matrix that averages those."""
    i, j = np.triu_indices(len(regions), 1)
    if "network" not in regions:
        return pd.DataFrame(columns=NETWORK_COLUMNS[:3]), sparse.csr_array((len(i), 0))
    codes, names = pd.factorize(regions["network"], sort=True)
    both = np.minimum(codes[i], codes[j]) * len(names) + np.maximum(codes[i], codes[j])
    found, pair, sizes = np.unique(both, return_inverse=True, return_counts=True)
    first, second = np.divmod(found, len(names))
    pairs = pd.DataFrame({"network": names[first], "partner": names[second], "edges": sizes})
    return pairs, sparse.csr_array((1 / sizes[pair], (np.arange(len(i)), pair)), dtype=np.float32)


class _Connections(NamedTuple):
    """What describing one set takes that does not depend on the score."""

    unrated: Patterns  # the tables, without their patterns
    centred: np.ndarray  # the edges, (n, edges)
    average: sparse.csr_array  # from edges to pairs of networks
    dead_in: np.ndarray  # how many scans lack each region
    edges_left: np.ndarray  # what the nuisance leaves, standardised
    networks_left: np.ndarray


def _connections(sample: Sample, name: str) -> _Connections:
    cohort, values = sample.cohort.sets[name], sample.embeddings.of(Edges(), name)

    def make() -> _Connections:
        regions = _atlas(cohort)
        (i, j), names = np.triu_indices(len(regions), 1), regions["region"].to_numpy()
        edges = pd.DataFrame({"i": i, "j": j, "region": names[i], "partner": names[j]})
        pairs, average = _network_pairs(regions)
        centred = adjust(values, None, fit_adjustment(values, None))
        by_network = map_rows(lambda some: some @ average, centred)  # SciPy copies what it is given
        return _Connections(
            unrated=Patterns(edges, regions, pairs),
            centred=centred,
            average=average,
            dead_in=dead_regions(cohort.connectomes).sum(axis=0),
            edges_left=standardised(centred, sample.nuisance),
            networks_left=standardised(by_network, sample.nuisance),
        )

    key = "connections", name, sample.nuisance.key
    return sample.embeddings.for_all_targets(key, make, size=2 * values.nbytes)


def _describe_set(
    sample: Sample, name: str, prediction: np.ndarray, scores: np.ndarray, seed: int
) -> tuple[Patterns, Family, Family]:
    """One set's tables, and the correlations of its edges and of its networks with the scores."""
    own = _connections(sample, name)
    edges, regions, pairs = own.unrated
    pattern = prediction @ own.centred / len(prediction)
    recurs = stability(scores[:, 0], own.edges_left, np.sign(pattern), sample.ties.families, seed)
    size = np.bincount(np.r_[edges["i"], edges["j"]], np.tile(pattern**2, 2)) / (len(regions) - 1)
    tables = Patterns(
        edges.assign(pattern=pattern, stability=recurs),
        regions.assign(pattern=np.sqrt(size), dead_in=own.dead_in),
        pairs.assign(pattern=pattern @ own.average),
    )
    of_edges = correlate(scores, own.edges_left, sample.embeddings.jobs)
    return tables, of_edges, correlate(scores, own.networks_left)


def _joined(families: tuple[Family, ...]) -> Family:
    return Family(np.hstack([f.real for f in families]), np.max([f.largest for f in families], 0))


def _ranked(table: pd.DataFrame, family: Family, p: np.ndarray | None) -> pd.DataFrame:
    """Strongest first. A correlation that runs against the pattern is no evidence for it."""
    agrees = family.real * table["pattern"].to_numpy(float) > 0
    table = table.assign(p_adjusted=np.nan if p is None else np.where(agrees, p, 1))
    table = table.dropna(subset="pattern").sort_values("pattern", key=lambda v: -v.abs())
    return table.reset_index(drop=True)


def find_patterns(predicted: np.ndarray, design: Design, row: Row) -> Patterns:
    """The Haufe et al. (2014) pattern of a row's model, for each set of connectomes that it uses.

    An edge's pattern is its covariance with the prediction, over the prediction's standard
    deviation: how much higher the correlation is in those predicted one deviation higher. Unlike
    a weight, it is zero for an edge that serves only to cancel noise. Site and the confounds are
    removed from the prediction, and so count for nothing in the covariance.
    """
    sample, permutations = design.sample, design.rows[row]
    left = sample.nuisance.remove(predicted)
    prediction = (left / (np.nan if is_flat(left, sample.y) else left.std())).astype(np.float32)
    columns = design.scores[:, : 1 + permutations]
    scores = standardised(columns - columns.mean(axis=0), sample.nuisance)
    names = [each.name for each in design.sets(row.model)]
    described = (_describe_set(sample, n, prediction, scores, design.settings.seed) for n in names)
    by_set, of_edges, of_networks = zip(*described, strict=True)

    def stacked(tables: tuple[pd.DataFrame, ...]) -> pd.DataFrame:
        if not sample.cohort.others:
            return tables[0]
        return pd.concat(own.assign(source=name) for name, own in zip(names, tables, strict=True))

    edges, regions, networks = map(stacked, zip(*by_set, strict=True))
    families = [_joined(of_edges), _joined(of_networks)]
    p_edges, p_networks = (
        adjusted_p(families) if permutations >= FEWEST_PERMUTATIONS else (None, None)
    )
    return Patterns(
        _ranked(edges, families[0], p_edges),
        regions.reset_index(drop=True),
        _ranked(networks, families[1], p_networks),
    )
