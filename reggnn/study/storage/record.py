"""``run.json``: what was asked, of whom, and the answer."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from reggnn.errors import InputError
from reggnn.models.registry import families, find_family
from reggnn.prose import bullets
from reggnn.study.files import write
from reggnn.study.settings import Settings

FORMAT = 3
_OF_A_MODEL = ("description", "adjusts_features", "inputs")
_FROM_FORMAT_3 = ("source", "command", "targets")
_ENDING = ("verdict", "answer", "explained_by", "no_pattern", "no_model")  # known once finished


@dataclass(frozen=True, kw_only=True)
class CohortRecord:
    """Who took part, and how the files and the table were understood."""

    name: str
    simulated: bool
    scans: int
    persons: int
    families: int
    regions: int
    categorical_confounds: list[str]
    notes: list[str]
    files: dict[str, Any] = field(default_factory=dict)
    joined_by_order: bool = False
    sites: int | None = None
    site_columns: list[str] = field(default_factory=list)
    sites_held_out: bool = False
    looked_for_site: bool = True
    family_columns: list[str] = field(default_factory=list)
    person_column: str | None = None
    varying: int = 0  # persons whose score differs between scans
    alike: list[list[str]] = field(default_factory=list)
    far_scans: list[str] = field(default_factory=list)
    missing_codes: dict[str, dict[str, int]] = field(default_factory=dict)
    confounds: dict[str, str] = field(default_factory=dict)  # how each was taken
    cases: dict[str, int] = field(default_factory=dict)  # a diagnosis's values, with their scans
    controls: dict[str, int] = field(default_factory=dict)
    sets: dict[str, int] = field(default_factory=dict)  # each set of connectomes, and its regions
    filter: dict[str, int] = field(default_factory=dict)  # how many ``met`` it, ``of`` how many

    @property
    def understood(self) -> list[str]:
        """What was taken as what, as lines of prose."""
        return bullets("study/understood.txt", cohort=self)


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    """A model of the study."""

    family: str
    settings: dict[str, Any]
    description: str  # a phrase for the methods paragraph
    adjusts_features: bool  # whether confounds leave its features too, where nobody is selected
    inputs: list[str] = field(default_factory=list)  # the connectomes and amplitudes that it gets


@dataclass(frozen=True, kw_only=True)
class Question:
    """What the records of a study and of a validation share."""

    format: int = FORMAT
    settings: Settings  # without its models
    cohort: CohortRecord
    data_sha256: str
    versions: dict[str, str]
    source: dict[str, Any] | None = None  # the options that load the cohort, if any do
    verdict: str | None = None  # until it is finished
    answer: str | None = None

    @property
    def finished(self) -> bool:
        """Whether the folder's tables are whole."""
        return self.verdict is not None

    @property
    def repeated(self) -> bool:
        """Whether anyone has several scans."""
        return self.cohort.scans > self.cohort.persons

    @property
    def beyond(self) -> list[str]:
        """The columns that the verdict allows for."""
        return list(dict.fromkeys([*self.settings.confounds, *self.cohort.site_columns]))


@dataclass(frozen=True, kw_only=True)
class Run(Question):
    """A study's record. `Run.to_json` gives the layout of the file."""

    models: dict[str, ModelRecord]
    published_scores: bool
    command: str | None = None  # that repeats the study, given a folder
    targets: int = 1  # for how many p is adjusted
    explained_by: list[str] = field(default_factory=list)
    no_pattern: str | None = None  # why the best model has none
    no_model: str | None = None  # why it could not be saved

    @property
    def parameters(self) -> dict[str, Any]:
        """All that decides the results, apart from the data and the code, as JSON values."""
        options = (each.name for each in Settings.options() if each.recorded)
        values = {name: getattr(self.settings, name) for name in options}
        values["models"] = {n: {"class": m.family} | m.settings for n, m in self.models.items()}
        return json.loads(json.dumps(values | {"published_scores": self.published_scores}))

    def to_json(self) -> dict[str, Any]:
        """The contents of ``run.json``."""
        stored = {
            "format": self.format,
            "kind": "study",
            "finished": self.finished,
            "parameters": self.parameters,
            "models": {
                name: {key: getattr(model, key) for key in _OF_A_MODEL}
                for name, model in self.models.items()
            },
            "cohort": asdict(self.cohort),
            "data_sha256": self.data_sha256,
            "versions": self.versions,
            **{name: getattr(self, name) for name in _FROM_FORMAT_3},
        }
        if self.finished:
            stored["found"] = self.answer == "yes"
            stored |= {name: getattr(self, name) for name in _ENDING}
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Run:
        """The record in a ``run.json`` of this or an earlier format."""
        stored = _from_format_1(stored) if stored["format"] == 1 else stored
        parameters, models = stored["parameters"], {}
        for name, own in parameters["models"].items():
            settings = {key: value for key, value in own.items() if key != "class"}
            models[name] = ModelRecord(
                family=own["class"], settings=settings, **stored["models"][name]
            )
        return cls(
            format=stored["format"],
            settings=Settings.pick(parameters | {"models": None}),
            models=models,
            published_scores=parameters["published_scores"],
            cohort=CohortRecord(**stored["cohort"]),
            data_sha256=stored["data_sha256"],
            versions=stored["versions"],
            **{name: stored[name] for name in _FROM_FORMAT_3 if stored["format"] >= 3},
            **{name: stored[name] for name in _ENDING if stored["finished"]},
        )


def _model_of_format_1(own: dict[str, Any]) -> dict[str, Any]:
    family, description = own["class"], f"the estimator {own['class']}"
    if family in families():
        settings = {key: value for key, value in own.items() if key != "class"}
        description = find_family(family)(**settings).describe()
    return {"description": description, "adjusts_features": family in ("TangentRidge", "CPM")}


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Fill in what format 1 left unsaid. Its quantities were straight lines."""
    given, cohort = stored["parameters"], stored["cohort"]
    forms = {
        name: "categories" if name in cohort["categorical_confounds"] else "a straight line"
        for name in given["confounds"]
    }
    found = {
        "confounds": forms,
        "site_columns": [given["site"]] if given["site"] else [],
        "sites_held_out": bool(given["site"]) and given["groups"] == given["site"],
        "family_columns": [given["groups"]] if cohort["families"] < cohort["persons"] else [],
    }
    return stored | {
        "cohort": cohort | found,
        "models": {name: _model_of_format_1(own) for name, own in given["models"].items()},
        "answer": "yes" if stored.get("found") else "no",
        "explained_by": [],
        "no_pattern": None,
        "no_model": None,
    }


@dataclass(frozen=True, kw_only=True)
class TargetRecord:
    """One of several targets: the subfolder with its study, or why there is none."""

    folder: str
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class Survey:
    """The record of a study of several targets."""

    cohort: str
    simulated: bool
    targets: dict[str, TargetRecord]
    source: dict[str, Any] | None
    command: str | None
    verdict: str | None = None  # until the study is finished
    found: list[str] = field(default_factory=list)  # the targets with a yes

    def to_json(self) -> dict[str, Any]:
        """The contents of ``run.json``."""
        finished = self.verdict is not None
        return {"format": FORMAT, "kind": "targets", "finished": finished} | asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Survey:
        """The record in a ``run.json``."""
        targets = {name: TargetRecord(**own) for name, own in stored["targets"].items()}
        stored = stored | {"targets": targets}
        return cls(**{each.name: stored[each.name] for each in fields(cls)})


@dataclass(frozen=True, kw_only=True)
class Trial(Question):
    """The record of a saved model's validation on a new cohort."""

    model: dict[str, Any]  # what it is, and what it was fitted to
    warning: str | None  # how the scans differ from the training scans
    checked: str | None  # how people of the training set were looked for: by scan, or by ID too

    def to_json(self) -> dict[str, Any]:
        """The contents of ``run.json``."""
        stored = {"kind": "validation", "finished": self.finished} | asdict(self)
        stored["parameters"] = replace(self.settings, out=None, jobs=None).given()
        del stored["settings"]
        return stored | {"found": self.answer == "yes"}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Trial:
        """The record in a ``run.json``."""
        stored = stored | {
            "settings": Settings.pick(stored["parameters"]),
            "cohort": CohortRecord(**stored["cohort"]),
        }
        return cls(**{each.name: stored[each.name] for each in fields(cls)})


Record = Run | Survey | Trial
KINDS: dict[str, type[Record]] = {"study": Run, "targets": Survey, "validation": Trial}


def read_run(folder: Path) -> Record:
    """The record of a results folder."""
    try:
        stored = json.loads((folder / "run.json").read_bytes())
        if stored["format"] <= FORMAT:
            return KINDS[stored.get("kind", "study")].from_json(stored)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder} has no run.json that reggnn wrote, or it is damaged. Give a results folder "
            "to open, or a new folder for a new study."
        ) from error
    raise InputError(f"{folder} was written by a later release of reggnn. Upgrade to open it.")


def write_run(folder: Path, run: Record) -> None:
    """Write ``run.json``."""
    write(folder / "run.json", (json.dumps(run.to_json(), indent=1) + "\n").encode())
