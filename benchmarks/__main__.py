"""``python -m benchmarks [TOPIC ...]`` measures, prints, and rewrites the speed page's tables.

A topic is a module whose ``run()`` gives rows. Rows with ``ours_s`` and ``baseline_s`` get a ratio.
"""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

TOPICS = (
    "commands",
    "paper",
    "kernels",
    "peers",
    "accuracy",
    "dcorp",
    "validity",
    "certainty",
    "sizes",
    "selection",
    "limits",
    "reading",
    "gpu",
)
TABLES = Path(__file__).parent.parent / "book" / "speed"


def duration(seconds):
    for unit, size, least in (
        ("h", 3600, 7200),
        ("min", 60, 120),
        ("s", 1, 0.1),
        ("ms", 1e-3, 1e-4),
    ):
        if seconds >= least:
            return f"{seconds / size:.3g}\N{NO-BREAK SPACE}{unit}"
    return f"{seconds * 1e6:.3g}\N{NO-BREAK SPACE}µs"


def cells(row):
    if "baseline_s" in row:
        ratio = row["baseline_s"] / row["ours_s"]
        row = {
            "Job": row["job"],
            "Ours": row["ours_s"],
            "Baseline": f"{duration(row['baseline_s'])} ({row['baseline']})",
            "Ratio": f"**{ratio:,.{int(ratio < 20)}f}×**",
            "Note": row["note"],
        }
    return {name: duration(v) if isinstance(v, float) else str(v) for name, v in row.items()}


def markdown(rows):
    """A table for each run of rows with the same columns."""
    lines, header = [], None
    for row in map(cells, rows):
        if list(row) != header:
            header = list(row)
            lines += [None, header, ["---"] * len(header)]
        lines.append(list(row.values()))
    return "".join(f"| {' | '.join(line)} |\n" if line else "\n" for line in lines[1:])


def main(topics):
    if len(topics) > 1:  # a process each, so that none inherits another's memory or workers
        for topic in topics:
            subprocess.run([sys.executable, "-m", "benchmarks", topic], check=True)
        return
    table = markdown(import_module(f"benchmarks.{topics[0]}").run())
    if not table:  # this machine cannot measure the topic, so its last table stays
        return
    print(table)
    TABLES.mkdir(exist_ok=True)
    (TABLES / f"{topics[0]}.txt").write_text(table, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:] or TOPICS)
