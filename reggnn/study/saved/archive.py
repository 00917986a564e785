"""``model.npz``: arrays and JSON, with no pickle, no path and no subject's ID."""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reggnn import __version__
from reggnn.errors import InputError
from reggnn.models.registry import families, find_family, is_ours
from reggnn.study.files import write
from reggnn.study.saved.about import About

FORMAT = 3


class Archive(NamedTuple):
    """A fitted estimator, and by name the dictionaries of arrays that go around it."""

    estimator: Any
    about: About
    around: dict[str, dict[str, np.ndarray]]


def why_unsavable(estimator: Any) -> str | None:
    """None if `read_archive` could build this estimator again."""
    if is_ours(estimator):
        return None
    return (
        f"Only reggnn's own models can be saved without a pickle, and this is a "
        f"{type(estimator).__name__}. In Python, results.model has it fitted on everyone."
    )


def write_archive(path: Path, archive: Archive) -> None:
    """Write the estimator's parameters and fitted attributes, and all that goes with them."""
    estimator = archive.estimator
    if reason := why_unsavable(estimator):
        raise InputError(reason)
    fitted = {name: value for name, value in vars(estimator).items() if name[-1] == "_"}
    arrays: dict[str, Any] = {}
    for name, value in (fitted | archive.around).items():
        if isinstance(value, dict):
            arrays |= {f"{name}/{key}": np.asarray(part) for key, part in value.items()}
        else:
            arrays[name] = np.asarray(value)
    header = {
        "format": FORMAT,
        "reggnn": __version__,
        "family": type(estimator).__name__,
        "parameters": estimator.get_params(),
        "about": archive.about,
        "entries": list(arrays),
    }
    arrays["header"] = np.array(json.dumps(header, default=np.generic.item))
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write(path, content.getvalue())


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Archive:
    """The model in a file's parts. Whatever is lacking raises a `KeyError`."""
    parts: dict[str, Any] = {}
    for key in dict.fromkeys(["n_regions_", *header.get("entries", arrays)]):
        name, _, part = key.partition("/")
        if part:
            parts.setdefault(name, {})[part] = arrays[key]
        else:
            parts[name] = arrays[key] if arrays[key].ndim else arrays[key].item()
    if lacking := About.__required_keys__ - header["about"].keys():
        raise KeyError(lacking)
    parameters = header["parameters"]
    on_cpu = {"device": "cpu"} if "device" in parameters else {}
    estimator = find_family(header["family"])(**parameters | on_cpu)
    vars(estimator).update({name: value for name, value in parts.items() if name[-1] == "_"})
    around = {name: value for name, value in parts.items() if name[-1] != "_"}
    return Archive(estimator, header["about"], around)


def read_archive(file: Path) -> Archive:
    """The model in a file of this or an earlier format, on the CPU."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(file.read_bytes())) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        if header["format"] <= FORMAT and header["family"] in families():
            return _rebuild(header, arrays)
    except ImportError, MemoryError:
        raise
    except Exception as error:  # a damaged archive can make its parsers raise almost anything
        raise InputError(
            f"{file} is missing, damaged, or no saved model. Give the model.npz of a results "
            "folder; running its study again restores it."
        ) from error
    raise InputError(f"{file} was saved by a later release of reggnn. Upgrade to open it.")
