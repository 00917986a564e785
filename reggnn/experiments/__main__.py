"""Record the named experiments, or all."""

from argparse import ArgumentParser

from reggnn.experiments import NAMES, record

OPTIONS = {"paper": ("device",), "authors": ("device", "runs", "models"), "dcorp": ("backbones",)}

if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m reggnn.experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--device", help="cpu or cuda, for paper and authors")
    parser.add_argument("--runs", type=int, help="how many times authors is run")
    parser.add_argument("--models", type=lambda text: text.split(","), help="those of authors")
    parser.add_argument("--backbones", help="those of dcorp, with commas, or all")
    given = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    if strange := [name for name in given["names"] if name not in NAMES]:
        parser.error(f"the experiments are {', '.join(NAMES)}; got {strange[0]}")
    for name in given["names"] or NAMES:
        record(name, **{key: given[key] for key in OPTIONS.get(name, ()) if key in given})
