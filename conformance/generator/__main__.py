"""Writes the golden fixtures, or fresh random histories.

python -m generator fixtures
python -m generator FOLDER --histories 300 --seed 7
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

from .case import Case
from .suites import SUITES
from .suites.histories import histories


def save(path: Path, cases: Iterable[Case]) -> None:
    records = [case.record() for case in cases]
    names = [record["name"] for record in records]
    if len(set(names)) != len(names):
        raise ValueError(f"{path.stem} repeats a name: {[n for n in names if names.count(n) > 1]}")
    path.write_text("".join(json.dumps(r, separators=(",", ":")) + "\n" for r in records))
    print(f"{path}: {len(records)} cases")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--histories", type=int, help="write this many random histories only")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.histories:
        save(arguments.folder / "live.jsonl", histories(arguments.histories, arguments.seed))
        return
    for name, suite in SUITES.items():
        save(arguments.folder / f"{name}.jsonl", suite())


main()
