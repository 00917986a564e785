"""``python -m reggnn`` is the ``reggnn`` command."""

from reggnn.cli import command

if __name__ == "__main__":
    raise SystemExit(command())
