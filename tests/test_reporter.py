"""The process that readies the report: the same page, the same errors, and nothing left behind."""

import subprocess
import sys

import psutil
import pytest

from reggnn import evaluate
from reggnn.report import write_report

PROGRAM = """
import sys
from reggnn.reporter import reporter

if __name__ == "__main__":
    with reporter(ahead=True) as write:
        print("started", flush=True)
        print(write(input()).name, "matplotlib" in sys.modules)
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, tmp_path / "program.py"], text=True, **pipes) as process:
        assert process.stdout.readline() == "started\n"
        yield process


def test_the_other_process_writes_the_same_report(command, small, tmp_path):
    evaluate(small, "FIQ", out=tmp_path / "out")
    assert command.communicate(str(tmp_path / "out"))[0] == "report.html False\n"
    page = (tmp_path / "out" / "report.html").read_bytes()
    assert write_report(tmp_path / "out").read_bytes() == page


def test_its_error_is_raised_once_by_the_command(command, tmp_path):
    errors = command.communicate(str(tmp_path / "nowhere"))[1]
    assert command.returncode == 1 and errors.count("reggnn.errors.InputError") == 1


def test_it_does_not_outlive_a_killed_command(command):
    helpers = psutil.Process(command.pid).children()
    command.kill()
    assert helpers
    command.communicate(timeout=120)  # which returns only once the helper has let go of the pipes
