"""D-CoRP's Table 1 on any cohort, by default for age in ABIDE's controls.

Each backbone under each training is a study of its own, so any part can be run, and the rest later.
"""

import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from reggnn.cohort import Cohort
from reggnn.datasets import load_cohort
from reggnn.errors import InputError, listing, unknown
from reggnn.experiments.dcorp_gin import wild_predictions
from reggnn.experiments.dcorp_tables import Study, tabulate
from reggnn.models.base import ConnectomeRegressor
from reggnn.models.graph import GraphRegressor
from reggnn.models.registry import BACKBONES, PLUGINS, make_model
from reggnn.options import read_names
from reggnn.study.evaluate import evaluate


class Training(NamedTuple):
    """The backbones and plug-ins that are trained in one way, and the options of their studies."""

    backbones: tuple[str, ...]
    plugins: tuple[str, ...]
    options: dict[str, Any]


PRINTED = ("none", "single", "full")
TRAININGS = {
    "authors": Training(BACKBONES, PRINTED, {"protocol": "authors", "folds": 10}),
    "ours": Training((*BACKBONES, "reggnn"), (*PRINTED, "gaussian", "random"), {}),
    "uncapped": Training((*BACKBONES, "reggnn"), PRINTED[:2], {"epochs": 300}),
}
RECORDED = ("gcn", "topk")  # under the authors' training, which is slow: one plain, one pooling
# A rate and a seed at which one step leaves no released network predicting 0 for everyone.
AWAKE: dict[str, Any] = {"released": True, "epochs": 1, "learning_rate": 1e-3, "random_state": 6}
SUFFIXES = dict(zip((*PRINTED, "gaussian"), PLUGINS, strict=True))


class RandomControl(ConnectomeRegressor):
    """A backbone behind a random mask as dense as the one that D-CoRP learns from the same data."""

    def __init__(
        self, backbone: str, epochs: int = 30, device: str = "cpu", random_state: int = 0
    ) -> None:
        self.backbone = backbone
        self.epochs = epochs
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train with the plug-in to learn the density, then again with the random mask."""
        density = GraphRegressor(dcorp="single", **self.get_params()).fit(X, y).density_
        keep = round(float(density), 4)  # so that the last bits of one fit do not steer the next
        self.model_ = GraphRegressor(dcorp="random", keep=keep, **self.get_params()).fit(X, y)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict a score for each connectome."""
        return self.model_.predict(X)

    def details(self) -> dict[str, Any]:
        """Those of the network behind the random mask."""
        return self.model_.details()


def networks(training: str, backbone: str) -> dict[str, Any]:
    """A study's networks by plug-in, each as `evaluate` takes it."""
    if backbone == "reggnn":  # it has one block
        models: dict[str, Any] = {"none": "reggnn-minibatch", "single": "reggnn+dcorp"}
    else:
        models = {plugin: backbone + suffix for plugin, suffix in SUFFIXES.items()}
    models["random"] = RandomControl(backbone)
    return {plugin: models[plugin] for plugin in TRAININGS[training].plugins if plugin in models}


def _hardware(device: str) -> str:
    if device == "cpu":
        return f"CPU ({platform.machine()})"
    return torch.cuda.get_device_name(device)


def run_study(
    work: Path, cohort: Cohort, target: str, training: str, backbone: str, **options: Any
) -> Study:
    """Run one backbone's rows beside ridge regression, or resume them."""
    models = networks(training, backbone)
    usual = {"measures": "none", "permutations": 0} | TRAININGS[training].options
    if training == "authors":
        usual["stratify"] = target
    given = {name: value for name, value in options.items() if value is not None}
    out = work / f"{training}-{backbone}"
    ridge = {"ridge": "ridge:amplitudes=false"}  # so that it sees what the networks see
    results = evaluate(cohort, target, models=ridge | models, out=out, **usual | given)
    return Study(training, backbone, results, _hardware(given.get("device", "cpu")))


def _choose(name: str, wanted: str | Sequence[str] | None, known: Sequence[str]) -> list[str]:
    chosen = [each.lower() for each in read_names(name, wanted)] if wanted else known
    chosen = known if chosen == ["all"] else chosen
    for each in chosen:
        if each not in known:
            raise unknown(name, each, known)
    return [each for each in known if each in chosen]


def run_table(
    work: Path,
    cohort: Cohort,
    target: str,
    trainings: str | Sequence[str] | None = None,
    backbones: str | Sequence[str] | None = None,
    **options: Any,
) -> list[Study]:
    """The studies of some trainings and backbones, by default all. `options` go to `evaluate`."""
    backbones = _choose("backbone", backbones, TRAININGS["ours"].backbones)
    parts = [
        (training, backbone)
        for training in _choose("training", trainings, list(TRAININGS))
        for backbone in backbones
        if backbone in TRAININGS[training].backbones
    ]
    if not parts:
        raise InputError(f"D-CoRP's authors trained {listing(BACKBONES)}. Name one of those.")
    return [run_study(work, cohort, target, *part, **options) for part in parts]


def controls(abide: Cohort) -> Cohort:
    """ABIDE's subjects without a diagnosis of autism."""
    return abide.subset(abide.column("group") == "NT")


def fingerprint(cohort: Cohort) -> pd.DataFrame:
    """Each model's errors after one epoch on a few subjects. If they move, the record is stale."""
    X, y = cohort.connectomes[::8], cohort.scores("age")[::8]
    names = [name for b in TRAININGS["ours"].backbones for name in networks("ours", b).values()]
    models = {name: make_model(name, epochs=1) for name in names if isinstance(name, str)}
    models["gcn+random"] = GraphRegressor("gcn", "random", epochs=1)
    models["ridge"] = make_model("ridge")
    for backbone in BACKBONES:
        models[f"released {backbone}"] = make_model(f"{backbone}+dcorp-full", **AWAKE)
    rows = []
    for name, model in models.items():
        predicted = model.fit(X[:50], y[:50]).predict(X[50:])
        rows.append((name, np.abs(predicted - y[50:]).mean(), predicted.std()))
    return pd.DataFrame(rows, columns=["model", "mae", "spread"])


def recorded_studies(work: Path, cohort: Cohort, **options: Any) -> list[Study]:
    """The record's studies of age, or those of the trainings or backbones that `options` name."""
    if options.keys() & {"trainings", "backbones"}:
        return run_table(work, cohort, "age", **options)
    as_released = run_table(work, cohort, "age", "authors", RECORDED, **options)
    return as_released + run_table(work, cohort, "age", "ours,uncapped", **options)


def compute(work: Path, **options: Any) -> tuple[dict[str, pd.DataFrame], dict]:
    """The record, trained on a GPU if there is one. `options` are those of `run_table`."""
    abide = load_cohort("abide")
    options.setdefault("device", "cuda" if torch.cuda.is_available() else "cpu")
    studies = recorded_studies(work, controls(abide), **options)
    autistic = abide.subset(abide.column("group") != "NT")
    tables = tabulate(studies) | {
        "gin": wild_predictions(autistic.connectomes, autistic.scores("age")),
        "fingerprint": fingerprint(controls(abide)),
    }
    return tables, {f"{each.training}-{each.backbone}": each.results.run for each in studies}
