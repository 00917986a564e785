"""The results folder: resuming, refusing, and surviving kills and full disks."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from reggnn import InputError, evaluate, load_model, load_results
from reggnn.study.fitting import final, jobs
from reggnn.study.storage import fingerprints
from reggnn.study.storage.folder import claim
from tests import capped
from tests.capped import POSIX

OPTIONS = {"models": "cpm,ridge", "measures": "none,g", "k": 5, "permutations": 3}
COMMAND = [sys.executable, "-m", "reggnn", "run", "--cohort", "simulated", "--target", "FIQ"]
COMMAND += ["--repeats", "12", "--permutations", "300", "--no-report", "--out"]


@pytest.fixture
def solved(monkeypatch):
    """The closed-form jobs that are really computed."""
    calls, real = [], jobs.cross_validate

    def cross_validate(work, inputs, fits):
        calls.append(fits)
        return real(work, inputs, fits)

    monkeypatch.setattr(jobs, "cross_validate", cross_validate)
    return calls


def test_the_folder_holds_the_documented_files_and_opens_again(small, tmp_path):
    results = evaluate(small, "FIQ", out=tmp_path, **OPTIONS)
    header = {f.stem: f.read_text(encoding="utf-8").splitlines()[0] for f in tmp_path.glob("*.csv")}
    assert header["results"].startswith("cohort,target,model,measure,k,n,mae,rmse,r,r2,")
    assert header["predictions"] == "subject,repeat,fold,model,measure,k,observed,predicted"
    opened = load_results(tmp_path)
    assert opened.run == results.run and opened.run["format"] == 3
    for name in ("table", "predictions", "null", "subjects", "edges", "regions"):
        assert_frame_equal(getattr(opened, name), getattr(results, name), check_dtype=False)
    assert opened.fits["selected"].dropna().tolist() == results.fits["selected"].dropna().tolist()


def test_a_rerun_computes_only_what_is_missing_or_damaged(small, tmp_path, solved):
    first = evaluate(small, "FIQ", models="cpm", out=tmp_path)
    stored = sorted((tmp_path / "jobs").iterdir())
    stored[0].unlink()
    stored[1].write_bytes(stored[1].read_bytes()[:-5])
    (tmp_path / "model.npz").write_bytes(b"PK")
    solved.clear()
    second = evaluate(small, "FIQ", models="cpm", out=tmp_path, jobs=1)
    assert len(solved) == 2 and load_model(tmp_path).about["model"] == "cpm"
    assert_frame_equal(first.table, second.table, check_exact=True)


@pytest.mark.parametrize("model", ["ridge", "cpm", "gcn"])
def test_a_model_fitted_beside_the_folds_is_the_one_fitted_after(
    small, tmp_path, model, monkeypatch
):
    options = {"models": model, "confounds": "age", "folds": 3, "epochs": 1, "permutations": 0}
    after = evaluate(small, "FIQ", **options, jobs=1, out=tmp_path / "after")
    monkeypatch.setattr(final, "_solve", None)
    beside = evaluate(small, "FIQ", **options, jobs=2, out=tmp_path / "beside")
    assert_frame_equal(beside.edges, after.edges)
    assert_frame_equal(beside.table, after.table)
    predicted = [load_model(tmp_path / name).predict(small) for name in ("after", "beside")]
    assert np.array_equal(*predicted)
    assert (
        len({len(list((tmp_path / name / "jobs").iterdir())) for name in ("after", "beside")}) == 1
    )


def test_another_study_is_refused_and_nothing_changes(small, tmp_path):
    options = {"target": "FIQ", "confounds": "age", "permutations": 0, "out": tmp_path}
    evaluate(small, **options)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    X = small.connectomes.copy()
    X[7, 0, 1] = X[7, 1, 0] = 0
    for cohort, change, name in [
        (small, {"seed": 2}, "seed"),
        (small, {"target": "VIQ"}, "target"),
        (small, {"models": "cpm"}, "models"),
        (replace(small, connectomes=X), {}, "data"),
        (replace(small, table=small.table.assign(FIQ=small.table["FIQ"] + 1)), {}, "data"),
        (replace(small, table=small.table.assign(age=small.table["age"] ** 2)), {}, "data"),
    ]:
        with pytest.raises(InputError, match=f"another study: it differs in {name}"):
            evaluate(cohort, **options | change)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("name", ["results.csv", "run.json"])
def test_a_users_own_file_is_not_overwritten(small, tmp_path, name):
    (tmp_path / name).write_text("[]")
    with pytest.raises(InputError, match=name):
        evaluate(small, "FIQ", out=tmp_path)
    assert (tmp_path / name).read_text() == "[]"


def test_stored_jobs_count_only_for_the_code_that_made_them(small, tmp_path, solved, monkeypatch):
    options = {"models": "cpm", "out": tmp_path, "jobs": 1}  # so that the jobs are the five folds
    evaluate(small, "FIQ", **options)
    evaluate(small, "FIQ", **options)
    assert len(solved) == 5
    library = tmp_path / "library"
    shutil.copytree(fingerprints.PACKAGE, library, ignore=shutil.ignore_patterns("__pycache__"))
    with (library / "models" / "cpm.py").open("a", encoding="utf-8") as source:
        source.write("CELLS = 2**20\n")
    monkeypatch.setattr(fingerprints, "PACKAGE", library)
    monkeypatch.setattr(fingerprints, "_library_source", fingerprints._library_source.__wrapped__)
    evaluate(small, "FIQ", **options)
    assert len(solved) == 10


def test_only_our_own_drafts_are_cleaned_up(small, tmp_path):
    ours, theirs = tmp_path / f".{'0a' * 16}.draft", tmp_path / ".paper.draft"
    ours.touch(), theirs.touch()
    evaluate(small, "FIQ", permutations=0, out=tmp_path)
    assert theirs.exists() and not ours.exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: '{"format": 2}',
        lambda text: text.replace('"parameters"', '"settings"'),
        lambda text: text.replace('"scans"', '"scan"'),
        lambda text: text.replace('"format": 3', '"format": "two"'),
    ],
)
def test_a_damaged_record_is_one_message(small, tmp_path, damage):
    options = {"target": "FIQ", "models": "mean", "out": tmp_path}
    evaluate(small, **options)
    record = tmp_path / "run.json"
    record.write_text(damage(record.read_text(encoding="utf-8")), encoding="utf-8")
    for action in (lambda: load_results(tmp_path), lambda: evaluate(small, **options)):
        with pytest.raises(InputError, match=r"run\.json.*damaged"):
            action()


def test_two_runs_cannot_share_a_folder(small, tmp_path):
    with claim(tmp_path, evaluate(small, "FIQ", models="mean").record):
        other = subprocess.run([*COMMAND, tmp_path], capture_output=True, text=True)
    assert other.returncode == 2 and "Another run is writing" in other.stderr


def test_text_stays_text(small, tmp_path):
    ids = ["=1+1", "@cmd", '<b a="x">', "'quoted", "-2", "007", "NA", "a,\nb", *map(str, range(52))]
    table = small.table.set_axis(ids).rename(columns={"FIQ": "=HYPERLINK(1)"})
    evaluate(replace(small, table=table), "=HYPERLINK(1)", out=tmp_path, **OPTIONS)
    for file in tmp_path.glob("*.csv"):
        with file.open(newline="", encoding="utf-8") as stream:
            assert not [c for row in csv.reader(stream) for c in row if c.startswith(("=", "@"))]
    opened = load_results(tmp_path)
    assert opened.predictions["subject"][:60].tolist() == ids
    assert set(opened.table["target"]) == {"=HYPERLINK(1)"}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    subprocess.run([*COMMAND, out], check=True, capture_output=True)
    return out


def check_whole_then_resume(out, undisturbed):
    json.loads((out / "run.json").read_text())
    names = ["results.csv", "predictions.csv", "null.csv", "edges.csv"]
    for name in names:
        if (out / name).exists():
            assert (out / name).read_bytes() == (undisturbed / name).read_bytes()
    subprocess.run([*COMMAND, out], check=True, capture_output=True)
    for name in names:
        assert (out / name).read_bytes() == (undisturbed / name).read_bytes()


@POSIX
def test_a_study_killed_again_and_again_resumes_to_the_same_results(tmp_path, undisturbed):
    for stored in np.sort(np.random.default_rng(0).choice(58, 3)):
        process = subprocess.Popen([*COMMAND, tmp_path], stdout=subprocess.DEVNULL)
        while process.poll() is None and len(list(tmp_path.glob("jobs/*.gz"))) <= stored:
            time.sleep(0.002)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    check_whole_then_resume(tmp_path, undisturbed)


@POSIX
@pytest.mark.parametrize("room", [3000, 50_000])
def test_a_write_that_fails_midway_leaves_no_broken_file(tmp_path, undisturbed, room):
    failed = subprocess.run(
        [sys.executable, "-BP", capped.__file__, "RLIMIT_FSIZE", str(room), *COMMAND[3:], tmp_path],
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 2 and "Could not write" in failed.stderr
    assert "Traceback" not in failed.stderr and not list(tmp_path.rglob("*.draft"))
    check_whole_then_resume(tmp_path, undisturbed)
