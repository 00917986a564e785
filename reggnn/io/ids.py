"""Subject IDs: when two spellings are one person, and where a file's name holds its ID."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from reggnn.io.formats.text import plain

_PERSON = (
    r"(src)?(participant|subject|subj|sub|patient|person)"
    r"(id|no|nr|number|key|code|label|list|name)?"
)
PERSON_NAME = re.compile(_PERSON)
ID_NAME = re.compile(
    _PERSON + r"|(file|scan|record|study|bids|fe|[epsr])?id|file|filename|scandirid"
    r"|uploaddatanetworkname"
)
VISIT_NAMES = {
    "ses": re.compile(r"(ses|sess|session|visit|wave|timepoint|event)(id|no|number|name|label)?"),
    "run": re.compile(r"run(id|no|number)?"),
}

_PREFIX = re.compile(r"^(participant|subject|subj|sub)([\W_]+|(?=\d))")
_EXTENSION = re.compile(r"\.(1d|txt|csv|tsv|npy|npz|mat|ts|(pconn|ptseries)\.nii)$", re.I)
_SUBJECT = re.compile(r"(?<![^_/])sub-[^_/]+", re.IGNORECASE)
SCAN_ENTITIES = ("ses", "acq", "dir", "run")
# Files that differ in these are different analyses, not more scans.
ANALYSIS_ENTITIES = (
    *("atlas", "seg", "task", "space", "den", "res", "stat", "meas", "measure", "desc"),
    *("feature", "reg", "condition"),
)
_ENTITY = re.compile(
    rf"(?<![^_/])({'|'.join((*SCAN_ENTITIES, *ANALYSIS_ENTITIES))}|rec|echo)-([^_/]+)"
    r"|(?<![a-z])(ses|sess|session|visit|run|(?<=_)condition(?=\d{3}$))[-_ ]?(\d+)(?![a-z\d])",
    re.IGNORECASE,
)
SESSION_PREFIX = r"session|sess|ses|visit|wave|timepoint|time|tp|day|scan|[stv]"


@lru_cache(maxsize=2**16)
def id_key(text: str) -> str:
    """What the spellings of an ID share: ``sub-007``, ``0007``, ``7.0`` and ``7`` give ``7``."""
    text = _PREFIX.sub("", re.sub(r"^'|(?<=\d)[.,]0$", "", plain(text)))
    runs = re.findall(r"\d+|[^\W\d_]+", text)
    if sum(run.isdigit() for run in runs) == 1:  # A01B2 and A1B02 may well be two people
        runs = [(run.lstrip("0") or "0") if run.isdigit() else run for run in runs]
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(runs)) or text


def label_key(text: str) -> str:
    """The same for a session or a run: ``ses-01``, ``visit 1``, ``T1`` and ``1`` give ``1``."""
    label = re.sub(r"^(session|sess|ses|visit|run)[\W_]+", "", plain(text))
    return id_key(re.sub(rf"^({SESSION_PREFIX}|run)[\W_]*(?=\d)", "", label))


def natural(text: str) -> list[tuple[int, int, str]]:
    """A sort key under which 2 comes before 10."""
    runs = re.findall(r"[0-9]+|[^0-9]+", text)
    return [(0, len(run), run) if run[0] in "0123456789" else (1, 0, run) for run in runs]


@dataclass(frozen=True)
class Name:
    """A file's relative path, or an ID, taken apart."""

    text: str
    stem: str  # without the extension and the entities
    entities: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Name:
        """Split off BIDS entities, and sessions and runs written as ``visit2`` or ``run_1``."""
        stem, entities = _EXTENSION.sub("", text), {}
        for bids, label, loose, number in _ENTITY.findall(stem):
            spelled = loose.lower()
            entity = bids.lower() or (spelled if spelled in ("run", "condition") else "ses")
            entities[entity] = label or number
        bare = re.sub(r"([_/])[_/]+", r"\1", _ENTITY.sub("", stem)).strip("_/- ")
        return cls(text, bare, entities) if bare else cls(text, stem, {})

    @property
    def subject(self) -> str | None:
        """The BIDS ``sub-`` part, if there is one."""
        return next(reversed(_SUBJECT.findall(self.stem)), None)

    @property
    def person(self) -> str:
        """The key of the person, where the whole text is an ID."""
        return id_key(self.subject if self.subject and self.entities else self.stem)

    @property
    def template(self) -> str:
        """What like files share: the text without the subject and without any number."""
        return re.sub(r"\d+", "#", _SUBJECT.sub("#", _EXTENSION.sub("", self.text))) + self.ending

    @property
    def ending(self) -> str:
        """The extension in lower case, if it is one that is read."""
        found = _EXTENSION.search(self.text)
        return found[0].lower() if found else ""

    def scan(self, entities: Sequence[str] = SCAN_ENTITIES) -> str:
        """What tells this scan from the person's others, as in ``_ses-1_run-2``."""
        return "".join(f"_{e}-{self.entities[e]}" for e in entities if e in self.entities)


def spellings(names: Sequence[Name]) -> Iterator[list[str]]:
    """Each way to find an ID at one place in all the names, as keys; the most literal first.

    One rule serves all the files, so the 1 in ``UM_1_0050311`` cannot claim subject 1.
    """
    if all(name.subject for name in names):
        yield [id_key(name.subject or "") for name in names]
    parts = [re.findall(r"[^\W_]+", plain(name.stem)) for name in names]
    # A number that all files share, as in aal116, is nobody's ID.
    shared = set.intersection(*map(set, parts)) if len({name.stem for name in names}) > 1 else set()
    longest = max(map(len, parts))
    spans = [slice(0, -cut or None) for cut in range(longest)]
    for size in range(min(longest, 4), 0, -1):
        spans += [slice(at, at + size) for at in range(longest - size + 1)]
        spans += [slice(-at - size, -at or None) for at in range(longest - size + 1)]
    seen = set()
    for digits in (False, True):
        for span in spans:
            if len(parts[0][span]) > 1 and digits:
                continue
            if set(parts[0][span]) <= shared and set(parts[-1][span]) <= shared:
                continue
            texts = tuple("_".join(part[span]) for part in parts)
            if digits:  # S007 or 007rest, where the table has 7
                texts = tuple(re.sub(r"^\D*(\d+)\D*$", r"\1", text) for text in texts)
            if texts not in seen:
                seen.add(texts)
                yield list(map(id_key, texts))
