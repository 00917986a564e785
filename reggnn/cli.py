"""The command line: it parses, calls and prints. Imports wait, so that ``--help`` is instant."""

import argparse
import gc
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from reggnn import __version__
from reggnn.errors import InputError
from reggnn.options import FLAG, Option, Source
from reggnn.reporter import reporter
from reggnn.study.settings import UNDERSTANDING, VALIDATING, Settings

if TYPE_CHECKING:
    from reggnn.study.design.plan import Design
    from reggnn.study.results import Overview, Results, Validation

OF_A_QUANTITY = ["mae", "rmse", "r", "r2"]
OF_CLASSES = ["auc", "balanced_accuracy", "brier"]
MODEL_HELP = "A model.npz, or its results folder."


class Once(argparse.Action):
    """An option with one value, which argparse would let a second replace in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if (earlier := getattr(namespace, self.dest)) not in (None, value):
            parser.error(f"{flag} takes one value, but was given {earlier!r} and {value!r}")
        setattr(namespace, self.dest, value)


class Joined(argparse.Action):
    """A list with commas. Given twice, it holds both."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, f"{earlier},{value}" if earlier else value)


def _add(parser: Any, options: Iterable[Option], required: Sequence[str] = ()) -> None:
    for each in options:
        action = "append" if each.kind.repeats else Joined if each.kind.is_list else Once
        how = {"action": action, "metavar": each.kind.word}
        parser.add_argument(
            each.flag,
            **({"action": "store_true", "default": None} if each.kind is FLAG else how),
            help=each.help.replace("%", "%%"),
            required=each.name in required,
        )


def _settings(*names: str) -> list[Option]:
    return [each for each in Settings.options() if each.name in names]


def make_parser() -> argparse.ArgumentParser:
    """The commands and their options."""
    parser = argparse.ArgumentParser(
        prog="reggnn", description="Predict a score or a diagnosis from brain connectomes."
    )
    parser.add_argument("--version", action="version", version=f"reggnn {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    check = commands.add_parser("check", help="say how your files are understood; fit nothing")
    check.set_defaults(command=_check)
    _add(check, Source.options())
    _add(check, _settings(*UNDERSTANDING, "confounds", "groups"))

    run = commands.add_parser("run", help="cross-validate models on a cohort and write a report")
    run.set_defaults(command=_run)
    _add(run.add_argument_group("the cohort"), Source.options())
    _add(run.add_argument_group("the study"), Settings.options(), required=("target", "out"))
    run.add_argument("--no-report", action="store_true", help="Write no report.")

    predict = commands.add_parser("predict", help="predict new subjects with a saved model")
    predict.set_defaults(command=_predict)
    predict.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    _add(predict, Source.options())
    predict.add_argument(
        "--out", action=Once, metavar="FILE", required=True, help="A new CSV file."
    )

    validate = commands.add_parser("validate", help="score a saved model on a new cohort")
    validate.set_defaults(command=_validate)
    validate.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    _add(validate, Source.options())
    _add(validate, _settings(*VALIDATING), required=("out",))
    validate.add_argument("--no-report", action="store_true", help="Write no report.")

    book = commands.add_parser("book", help="execute the chapters and build the book")
    book.set_defaults(command=_book)
    book.add_argument("--out", action=Once, metavar="DIR", required=True, help="Where to build it.")
    book.add_argument("--data", action=Once, choices=["simulated", "abide"], help="The edition.")
    return parser


def _check(args: argparse.Namespace) -> None:
    from reggnn.datasets import load_cohort
    from reggnn.study.check import check

    cohort = load_cohort(**asdict(Source.pick(vars(args))))
    print(*check(cohort, Settings.for_table(cohort.table, vars(args))), sep="\n")


def _announce(design: Design) -> None:
    from reggnn.study.check import left_out
    from reggnn.study.storage.describe import describe_cohort

    record = describe_cohort(design.sample)
    own = [*record.understood, *left_out(design.sample)]
    if design.sample.pool.many:
        own.insert(0, f"For {design.settings.target} (the report has each target):")
    print(*record.notes, *own, "", sep="\n", flush=True)


def _show(results: Results | Overview | Validation) -> None:
    """Print the errors and the verdict."""
    table = results.table.copy()
    if "auc" in table:
        table.loc[table["auc"].notna(), OF_A_QUANTITY] = float("nan")
    many = table["target"].nunique() > 1
    named = ["target"] * many + ["model", "measure", "k", "n"]
    tests = ["r_within", "p"] + ["p_adjusted"] * many
    shown = table.filter([*named, *OF_A_QUANTITY, *OF_CLASSES, *tests]).dropna(axis=1, how="all")
    cells = shown.astype(object).fillna("").map(lambda v: f"{v:.3f}" if isinstance(v, float) else v)
    print(cells.to_string(index=False), "", results.verdict, sep="\n")
    for target, problem in getattr(results, "problems", {}).items():
        print(f"{target}: {problem}")
    if reason := getattr(results.record, "no_pattern", None):
        print(f"Fitted on everyone, it ranks no edge, as {reason}.")


@contextmanager
def _then_report(args: argparse.Namespace) -> Iterator[None]:
    settings = Settings.pick(vars(args))  # a mistyped option shows before the files are read
    with reporter(ahead=not args.no_report and settings.jobs != 1) as write:
        yield
        if not args.no_report:
            print(f"Report: {write(args.out)}")


def _run(args: argparse.Namespace) -> None:
    with _then_report(args):
        from reggnn.datasets import load_cohort
        from reggnn.study.evaluate import run_study

        cohort = load_cohort(**asdict(Source.pick(vars(args))))
        _show(run_study(cohort, Settings.for_table(cohort.table, vars(args)), _announce))


def _validate(args: argparse.Namespace) -> None:
    with _then_report(args):
        from reggnn.study.newcomers import load_for
        from reggnn.study.validation import validate

        model, cohort = load_for(args.model, asdict(Source.pick(vars(args))))
        validation = validate(model, cohort, **{name: getattr(args, name) for name in VALIDATING})
        record = validation.record
        warning = [f"Warning: {record.warning}", ""] if record.warning else []
        print(*warning, *record.cohort.notes, *record.cohort.understood, "", sep="\n")
        _show(validation)


def _predict(args: argparse.Namespace) -> None:
    from reggnn.study.newcomers import write_predictions

    print(*write_predictions(args.model, asdict(Source.pick(vars(args))), args.out), sep="\n")


def _book(args: argparse.Namespace) -> None:
    from reggnn.book import build_book

    print(f"Book: {build_book(args.out, args.data or 'simulated')}")


def _with_codes_attached(arguments: list[str]) -> list[str]:
    """argparse would take the list in ``--missing -99,777`` for an option."""
    attached: list[str] = []
    for argument in arguments:
        if attached[-1:] == ["--missing"]:
            attached[-1] += f"={argument}"
        else:
            attached.append(argument)
    return attached


def main(argv: list[str] | None = None) -> int:
    """Run a command. What the user can mend is one message and status 2, without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console lacks loses no report
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if argv is None else argv
    args = make_parser().parse_args(_with_codes_attached(arguments))
    try:
        args.command(args)
    except (InputError, OSError) as error:
        print(f"reggnn: {error}", file=sys.stderr)
        return 2
    except MemoryError as error:
        print(f"reggnn: Out of memory. {error} Ask for more, or use less.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("reggnn: Interrupted. The same command resumes.", file=sys.stderr)
        return 130
    return 0


def command() -> int:
    """`main` in a process of its own, where a search for garbage mostly finds imported modules."""
    gc.set_threshold(50_000)
    status = main()
    if "torch" not in sys.modules:  # its extensions report objects that are not freed as leaks
        gc.freeze()  # spares the search at exit
    return status
