import contextlib
import inspect
import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from reggnn import evaluate, load_cohort, load_model, load_results
from reggnn.cli import main, make_parser
from reggnn.models.linear import ClosedForm
from reggnn.options import Source
from reggnn.study.settings import Settings
from tests import capped


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "reggnn", *arguments]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return {line.split("|")[-1].strip() for line in log.splitlines()}


@pytest.fixture
def files(small, tmp_path):
    (tmp_path / "scans").mkdir()
    for i, matrix in enumerate(small.connectomes):
        np.save(tmp_path / "scans" / f"sub-{i + 1:03}.npy", matrix)
    small.table.assign(id=range(1, 61))[::-1].to_csv(tmp_path / "table.csv", index=False)
    return ["--connectomes", str(tmp_path / "scans"), "--table", str(tmp_path / "table.csv")]


def test_help_imports_nothing_heavy():
    loaded = imported("--help")
    assert "argparse" in loaded and "numpy" not in loaded


def test_linear_models_never_import_torch(files, tmp_path):
    options = ["--target", "FIQ", "--models", "cpm,ridge", "--no-report", "--out", tmp_path / "out"]
    loaded = imported("run", *files, *options)
    loaded |= imported("predict", tmp_path / "out", *files, "--out", tmp_path / "new.csv")
    assert "sklearn" in loaded and "torch" not in loaded


def test_nor_do_they_on_the_papers_cohort(real, tmp_path):
    options = ["--cohort", "paper-nt", "--target", "FIQ", "--protocol", "paper", "--models", "cpm"]
    assert "torch" not in imported("run", *options, "--k", "2", "--no-report", "--out", tmp_path)


def test_run_and_predict_equal_python(small, files, tmp_path, capsys):
    out, new = str(tmp_path / "out"), str(tmp_path / "new.csv")
    options = ["--target", "age", "--confounds", "sex,motion", "--groups", "site", "--no-report"]
    assert main(["run", *files, *options, "--out", out]) == 0
    expected = evaluate(small, "age", confounds=["sex", "motion"], groups="site")
    assert_allclose(pd.read_csv(f"{out}/results.csv")["mae"], expected.table["mae"], rtol=1e-5)
    assert "In these 60 subjects" in capsys.readouterr().out

    one = ["--connectomes", str(tmp_path / "scans" / "sub-007.npy"), *files[2:]]
    assert main(["predict", f"{out}/model.npz", *one, "--out", new]) == 0
    assert_allclose(pd.read_csv(new)["predicted"], expected.model.predict(small).iloc[6], rtol=1e-5)
    assert main(["predict", out, *one, "--out", new]) == 2
    assert "exists already" in capsys.readouterr().err


def test_a_mistake_is_one_line(files, tmp_path, capsys):
    assert main(["run", *files, "--target", "FIG", "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "Did you mean 'FIQ'" in line


@pytest.mark.skipif(sys.platform != "linux", reason="memory caps are read on Linux alone")
def test_a_job_that_cannot_fit_is_refused_at_once(files, tmp_path):
    options = ["--target", "FIQ", "--permutations", "2000000", "--out", tmp_path / "out"]
    refused = subprocess.run(
        [sys.executable, "-P", capped.__file__, "RLIMIT_AS", "3000000000", "run", *files, *options],
        capture_output=True,
        text=True,
    )
    assert refused.returncode == 2 and not (tmp_path / "out").exists()
    assert "needs about" in refused.stderr and "fewer permutations" in refused.stderr


def test_every_option_is_a_flag_and_a_documented_keyword():
    flags = vars(make_parser().parse_args(["run", "--target", "t", "--out", "o"]))
    for options, function in ((Source, load_cohort), (Settings, evaluate)):
        for each in options.options():
            assert each.name in flags and each.name in inspect.signature(function).parameters
            assert textwrap.fill(each.help, 92).splitlines()[0] in function.__doc__


def test_a_list_given_twice_is_joined_and_a_value_given_twice_is_refused(tmp_path, capsys):
    command = ["run", "--cohort", "simulated", "--target", "FIQ", "--out", str(tmp_path)]
    lists = ["--confounds", "age", "--confounds", "sex", "--missing", "-7,-8", "--missing", "1"]
    assert main([*command, *lists, "--models", "mean", "--no-report"]) == 0
    used = load_results(tmp_path).run["parameters"]
    assert (used["confounds"], used["missing"]) == (["age", "sex"], ["-7", "-8", "1"])
    for twice in (["--out", "other"], ["--seed", "1", "--seed", "2"]):
        with pytest.raises(SystemExit, match="2"):
            main([*command, *twice])
        assert f"{twice[0]} takes one value" in capsys.readouterr().err


def test_the_terminal_says_what_was_taken_as_what(files, tmp_path, capsys):
    options = ["--target", "FIQ", "--models", "ridge:shrinkage=0.2", "--no-report"]
    assert main(["run", *files, *options, "--out", str(tmp_path / "out")]) == 0
    assert "Sites: site (4). No relatives. One scan a person.\n" in capsys.readouterr().out
    assert load_results(tmp_path / "out").model.estimator.shrinkage == 0.2


def test_check_says_how_files_are_understood_and_fits_nothing(files, tmp_path, capsys, monkeypatch):
    table = pd.read_csv(files[3]).drop(columns="site").iloc[:-2]
    table.loc[[0, 1], "FIQ"], table.loc[2, "age"] = (999, np.nan), -999
    table.to_csv(files[3], index=False)
    monkeypatch.delattr(ClosedForm, "solve")
    before = set(tmp_path.rglob("*"))
    assert main(["check", *files]) == 0
    said = capsys.readouterr().out
    for phrase in (
        "58 scans of 58 people",
        "Regions: 20",
        "correlation",
        "No site column was found",
    ):
        assert phrase in said
    assert "Empty cells: FIQ (1)" in said and "FIQ (999), age (-999)" in said and "sub-001" in said
    assert main(["check", *files, "--target", "FIQ"]) == 0
    assert "Left out, no value for FIQ (2): 59, 60." in capsys.readouterr().out
    assert set(tmp_path.rglob("*")) == before


def test_a_stack_joined_by_order_is_said_beside_the_verdict(small, tmp_path):
    np.save(tmp_path / "stack.npy", small.connectomes)
    small.table.to_csv(tmp_path / "table.csv", index=False)
    cohort = load_cohort(connectomes=tmp_path / "stack.npy", table=tmp_path / "table.csv")
    assert "joined with the table by order" in evaluate(cohort, "FIQ", permutations=0).verdict


def test_a_model_knows_the_form_of_its_input(small, tmp_path):
    edges = small.connectomes[:, *np.triu_indices(20, 1)] / 2  # could as well be Fisher z
    np.savez(tmp_path / "train.npz", edges=edges[:50], ids=np.array(small.table.index[:50], str))
    np.savez(tmp_path / "new.npz", edges=edges[50:], ids=np.array(small.table.index[50:], str))
    small.table.to_csv(tmp_path / "table.csv")
    with contextlib.chdir(tmp_path):
        run = "run --connectomes train.npz --table table.csv --kind upper,correlation --target FIQ"
        assert main([*run.split(), "--out", "out", "--no-report"]) == 0
        assert main(["predict", "out", "--connectomes", "new.npz", "--out", "new.csv"]) == 0
        told = load_cohort(connectomes="new.npz", kind="upper,correlation")
        assert_allclose(pd.read_csv("new.csv")["predicted"], load_model("out").predict(told))


def test_a_console_that_cannot_print_a_name_loses_no_report(small, tmp_path):
    np.save(tmp_path / "stack.npy", small.connectomes)
    small.table.rename(columns={"FIQ": "智商"}).to_csv(tmp_path / "table.csv")
    options = ["--connectomes", "stack.npy", "--table", "table.csv", "--target", "智商"]
    command = [sys.executable, "-m", "reggnn", "run", *options, "--out", "out"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    subprocess.run(command, cwd=tmp_path, env=narrow, check=True, capture_output=True)
    assert "智商" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_notes_speak_only_of_the_columns_that_are_used(files):
    table = pd.read_csv(files[3])
    table.loc[0, "sex"] = table.loc[0, "sex"].lower()
    table.to_csv(files[3], index=False)
    cohort = load_cohort(connectomes=files[1], table=files[3])
    without, with_sex = (
        evaluate(cohort, "FIQ", models="mean", confounds=each).run["cohort"]["notes"]
        for each in ("age", "sex")
    )
    assert with_sex == [*without, cohort.column_notes["sex"]]


def test_a_study_of_graph_networks_leaves_only_its_progress_on_standard_error(tmp_path):
    """The extensions in torch's CUDA build complain at exit if their objects are never freed."""
    options = "--cohort simulated --target FIQ --models gcn --epochs 1 --jobs 2 --no-report"
    command = [sys.executable, "-m", "reggnn", "run", *options.split(), "--out", tmp_path]
    errors = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    lines = [line for line in errors.splitlines() if line.strip()]
    assert [line for line in lines if not line.startswith(("Training", "Compiling"))] == []
