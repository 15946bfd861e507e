"""Runs every example of the crates named, with the default features and those that it requires."""

import json
import subprocess
import sys
from typing import Any


def examples_by_crate() -> dict[str, list[Any]]:
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version", "1"])
    return {
        package["name"]: [target for target in package["targets"] if "example" in target["kind"]]
        for package in json.loads(metadata)["packages"]
    }


def run(crate: str, example: Any) -> None:
    print(f"{crate}: {example['name']}", flush=True)
    features = ",".join(example.get("required-features", []))
    command = ["cargo", "run", "--locked", "-p", crate, "--example", example["name"], "--features", features]
    if subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode:
        sys.exit(f"The example {example['name']} of {crate} failed")


def main(crates: list[str]) -> None:
    examples = examples_by_crate()
    if lacking := [crate for crate in crates if not examples[crate]]:
        sys.exit(f"There is no program in examples/ of {', '.join(lacking)}")
    for crate in crates:
        for example in examples[crate]:
            run(crate, example)


main(sys.argv[1:])
