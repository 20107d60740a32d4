"""Run the benchmarks that are named, or all of them."""

import argparse
import importlib
import json
from pathlib import Path

from benchmarks.figures import Figure


def main() -> None:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    known = [path.stem for path in modules if "\ndef measure(" in path.read_text()]
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--json", action="store_true", help="end with the targets as one JSON line")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")

    figures: list[Figure] = []
    for name in arguments.names or known:
        print(f"\n{name}", flush=True)
        for figure in importlib.import_module(f"benchmarks.{name}").measure():
            print(f"  {figure}", flush=True)
            figures.append(figure)
    if arguments.json:
        rows = [
            {
                "name": each.name,
                "value": round(each.value, 4),
                "target": each.target,
                "met": each.met,
            }
            for each in figures
            if each.target is not None
        ]
        print(json.dumps(rows))


main()
