"""Writes the golden fixtures, or fresh random histories.

python -m generator fixtures
python -m generator FOLDER --histories 300 --seed 7
python -m generator FOLDER --large-chunks
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

from .case import Case
from .suites import SUITES
from .suites.histories import histories


def save(path: Path, cases: Iterable[Case], *, whole: bool = False) -> None:
    records = [case.record(whole=whole) for case in cases]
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
    parser.add_argument("--large-chunks", action="store_true", help="write that suite only, with no digests")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.histories:
        save(arguments.folder / "live.jsonl", histories(arguments.histories, arguments.seed))
        return
    if arguments.large_chunks:
        save(arguments.folder / "large_chunks.jsonl", SUITES["large_chunks"](), whole=True)
        return
    for name, suite in SUITES.items():
        save(arguments.folder / f"{name}.jsonl", suite())


main()
