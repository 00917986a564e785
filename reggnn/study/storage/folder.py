"""The results folder: one study, one run at a time, and its finished jobs."""

import base64
import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reggnn.errors import InputError, listing
from reggnn.study.files import remove_drafts, write
from reggnn.study.storage.fingerprints import hash_code
from reggnn.study.storage.lock import locked
from reggnn.study.storage.record import FORMAT, Run, Survey, Trial, read_run, write_run

TABLES = (
    *("results", "predictions", "fits", "subjects", "null", "edges", "regions", "networks"),
    *("comparisons", "subgroups", "gaps", "learning_curve", "fingerprints"),
)
FIGURES, TARGETS = "report_figures", "targets"
REPORT = ("report.html", "report.ipynb")
FILES = (*(f"{name}.csv" for name in TABLES), "model.npz", *REPORT, FIGURES, "jobs")
# What an earlier format recorded as this one does. Its site and permutations had other defaults.
LASTING = ("target", "confounds", "groups", "stratify", "protocol", "measures", "k", "seed")
# A study may gain models, and with them permutations. The last two only add tables.
GROWING = ("models", "permutations", "by", "learning_curve")


def _pack(array: np.ndarray) -> dict[str, Any]:
    return {
        "float32": base64.b64encode(array.astype("<f4").tobytes()).decode(),
        "shape": array.shape,
    }


def _unpack(stored: dict[str, Any]) -> Any:
    if "float32" not in stored:
        return stored
    return np.frombuffer(base64.b64decode(stored["float32"]), "<f4").reshape(stored["shape"])


@dataclass(frozen=True)
class Folder:
    """A folder that this process has claimed for a study."""

    path: Path
    study: str  # its settings, data and code, without all of which a stored job does not count
    finished: Run | None  # the record, if this study or a part of it has finished on today's code
    require_held: Callable[[], None]  # raises if another run has taken the folder over

    def _file(self, key: str) -> Path:
        digest = hashlib.sha256(f"{self.study}{key}".encode()).hexdigest()
        return self.path / "jobs" / f"{digest[:32]}.json.gz"

    def recall(self, key: str) -> Any:
        """A job's stored result, or None where there is none or its checksum fails."""
        try:
            return json.loads(gzip.decompress(self._file(key).read_bytes()), object_hook=_unpack)
        except OSError, EOFError, ValueError, zlib.error:
            return None

    def keep(self, key: str, result: Any) -> None:
        """Store a job's result. Predictions hardly compress, so gzip gives only its checksum."""
        self.require_held()
        write(self._file(key), gzip.compress(json.dumps(result, default=_pack).encode(), 0))


def _identity(run: Run) -> dict[str, Any]:
    return run.parameters | {"data": run.data_sha256}


def _taken(path: Path, what: str, remedy: str = "Choose another folder") -> InputError:
    return InputError(
        f"{path} holds {what}. {remedy}, or delete that one if you no longer need it."
    )


def _refuse_others_files(path: Path, *more: str) -> None:
    if taken := [name for name in (*FILES, *more) if (path / name).exists()]:
        raise InputError(
            f"{path} already holds {listing(taken)}, which a study would overwrite. Choose "
            "another folder."
        )


def _refuse_another_study(path: Path, stored: Run, run: Run) -> None:
    old, new = _identity(stored), _identity(run)
    compared = [name for name in new if name not in GROWING]
    if stored.format < FORMAT:
        compared = list(LASTING)
    elif any(new["models"].get(name) != own for name, own in old["models"].items()):
        compared.append("models")
    elif old["permutations"] or old["models"] == new["models"]:
        compared.append("permutations")
    if changed := [name for name in compared if old[name] != new[name]]:
        remedy = "Choose another folder"
        if changed[0] in ("target", "models"):
            kept = old["target"] if changed[0] == "target" else listing(old["models"])
            remedy = f"To add to it, name {kept} as well. Otherwise choose another folder"
        raise _taken(path, f"another study: it differs in {listing(changed)}", remedy)


def _move(path: Path, kept: Path) -> None:
    """Move a study into a subfolder. Its ``run.json`` is copied, for the caller to replace."""
    kept.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        if (path / name).exists():
            if (kept / name).exists():
                raise InputError(f"{kept} already holds {name}. Choose another folder.")
            (path / name).rename(kept / name)
    write(kept / "run.json", (path / "run.json").read_bytes())


def _has_work(path: Path, stored: Run) -> bool:
    return stored.finished or any(path.glob("jobs/*.gz"))


def _prepare(path: Path, run: Run) -> Run | None:
    """Make the folder this study's, or refuse. Finished results stay until they are replaced."""
    stored = read_run(path) if (path / "run.json").exists() else None
    if stored is None:
        _refuse_others_files(path)
    elif isinstance(stored, Trial):
        raise _taken(path, "a validation")
    elif isinstance(stored, Survey):
        remedy = "To add to it, name those as well. Otherwise choose another folder"
        raise _taken(path, f"a study of {listing(stored.targets)}", remedy)
    elif _has_work(path, stored):
        _refuse_another_study(path, stored, run)
        if stored.format < FORMAT:  # its answer may differ, so it is kept whole
            _move(path, path / f"format-{stored.format}")
        elif stored.finished:
            return stored if stored.versions == run.versions else None
    write_run(path, run)
    return None


@contextmanager
def claim(out: str | Path | None, run: Run) -> Iterator[Folder | None]:
    """Lock `out` for the study that `run` describes. The lock dies with the process."""
    if not out:
        yield None
        return
    path = Path(out).expanduser()
    with locked(path) as require_held:
        finished = _prepare(path, run)
        (path / "jobs").mkdir(exist_ok=True)
        remove_drafts(path)
        remove_drafts(path / "jobs")
        fixed = {name: value for name, value in _identity(run).items() if name not in GROWING}
        study = json.dumps([fixed, run.versions | {"code": hash_code([])}], sort_keys=True)
        yield Folder(path, study, finished, require_held)


def subfolder(target: str) -> str:
    """Where one of several targets has its study. A name that is no plain word gains a hash."""
    word = re.sub(r"[^A-Za-z0-9_]+", "_", target)[:40]
    suffix = "" if word == target else "-" + hashlib.sha256(target.encode()).hexdigest()[:6]
    return f"{TARGETS}/{word}{suffix}"


def prepare_survey(path: Path, survey: Survey, describe: Callable[[str], Run]) -> list[str]:
    """Make a locked folder that of these targets, or refuse. Gives those that it held before.

    A study of one of them, which `describe` describes as it is now asked for, moves into its place.
    """
    stored = read_run(path) if (path / "run.json").exists() else None
    if isinstance(stored, Trial):
        raise _taken(path, "a validation")
    held = [str(stored.settings.target)] if isinstance(stored, Run) else []
    if isinstance(stored, Survey):
        held = [name for name, own in stored.targets.items() if (path / own.folder).exists()]
    elif stored is None:
        _refuse_others_files(path, TARGETS)
    elif not _has_work(path, stored):
        held = []
    if lacking := [name for name in held if name not in survey.targets]:
        remedy = f"To add to it, name {listing(lacking)} as well. Otherwise choose another folder"
        raise _taken(path, "another study: it differs in target", remedy)
    if isinstance(stored, Run) and held:
        _refuse_another_study(path, stored, describe(held[0]))
        _move(path, path / survey.targets[held[0]].folder)
    if not isinstance(stored, Survey):
        write_run(path, survey)
    return held


def prepare_trial(path: Path, trial: Trial) -> None:
    """Refuse a locked folder that holds anything but a validation of this model on these data."""
    stored = read_run(path) if (path / "run.json").exists() else None
    if stored is None:
        _refuse_others_files(path, "sites.csv")
    elif not isinstance(stored, Trial):
        raise _taken(path, "a study")
    elif (stored.model, stored.data_sha256) != (trial.model, trial.data_sha256):
        raise _taken(path, "another validation")


def remove_report(path: Path) -> None:
    """Delete a report that new results have outdated."""
    for file in (*(path / name for name in REPORT), *(path / FIGURES).glob("*.svg")):
        file.unlink(missing_ok=True)
