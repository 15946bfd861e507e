"""Renews conformance/released with the examples of a release. Give its tag or commit."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
MANUAL = [
    "command",
    "datasets",
    "extending",
    "guide",
    "images",
    "layout",
    "moving",
    "netcdf",
    "python",
    "stores",
    "views",
]
PAGES = ["README.md", "zarr-py/README.md"] + [f"docs/{name}.md" for name in MANUAL]
# So that a program leaves no files in the checkout.
IN_SCRATCH = "    let _scratch = tempfile::tempdir().inspect(|it| std::env::set_current_dir(it).unwrap());\n"


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


def as_block(program: str) -> str:
    """A block that rustdoc can compile into one binary with all the others."""
    program = re.sub(r"^//!.*\n+", "", program, flags=re.MULTILINE)
    program = re.sub(r"^fn main\(.*\n", lambda line: line[0] + IN_SCRATCH, program, flags=re.MULTILINE)
    return f"```rust\n{program}```\n"


def save(name: str, blocks: list[str]) -> None:
    path = ROOT / "conformance/released" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(blocks), encoding="utf-8")


def main(release: str) -> None:
    files = git("ls-tree", "-r", "--name-only", release).splitlines()
    for page in set(PAGES).intersection(files):
        text = git("show", f"{release}:{page}")
        save(page, re.findall(r"```(?:rust|python|sh)\n.*?```\n", text, re.DOTALL))
    programs = [path for path in files if re.fullmatch(r"zarr-\w+/examples/\w+\.rs", path)]
    save("examples.md", [f"# {path}\n\n{as_block(git('show', f'{release}:{path}'))}" for path in programs])


main(sys.argv[1])
