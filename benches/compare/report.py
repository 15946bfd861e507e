"""The tables and the chart."""

import math
import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, mode

from .results import PYTHON_PEERS, RIVALS, ROOT, Row, Run

SETS = {
    "second": "Data as people store it",
    "varied": "The same kinds, varied by a seed",
    "first": "Large arrays, shards and servers",
}
# The second set's arrays, for a reader who has not seen their table.
KINDS = {
    "maps": "Weather maps",
    "netcdf": "Converted NetCDF",
    "gzip": "Microscopy, gzip",
    "tiles": "Image tiles",
    "volume": "Sharded volume",
    "fortran": "Fortran order",
    "strings": "Strings",
    "files": "Tiny chunks",
    "rows": "Matrix rows",
}
OURS = "direct API"


def by_set(rows: list[Row]) -> dict[str, list[Row]]:
    """The lines of each set's tables."""
    lines = [line for row in rows for line in row.lines()]
    return {name: chosen for name in SETS if (chosen := [line for line in lines if line.set == name])}


def milliseconds(run: Run | None) -> str:
    if run is None:
        return ""
    figure = f"{run.seconds * 1000:.0f}" if run.seconds >= 0.1 else f"{run.seconds * 1000:.3g}"
    return f"over {figure}" if run.stopped else figure


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def speed_up(row: Row, column: str) -> str:
    margin = row.margin(column)
    return times(row.speed_up(column)) + (f" ±{margin:.0%}" if math.isfinite(margin) else "")


def speed_ups(rows: list[Row], column: str = OURS) -> dict[str, float]:
    """For the rows that count."""
    return {row.name: ratio for row in rows if row.counts and (ratio := row.speed_up(column))}


def mean(rows: list[Row], column: str = OURS) -> str:
    ratios = speed_ups(rows, column).values()
    return times(geometric_mean(ratios)) if ratios else ""


def mean_over_floor(rows: list[Row]) -> str:
    ratios = [ratio for row in rows if (ratio := row.over_floor(OURS))]
    return times(geometric_mean(ratios)) if ratios else ""


def markdown(lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(lines[0]) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [lines[0], rule, *lines[1:]])


def python_table(rows: list[Row]) -> str:
    lines = [["From Python", "zarrkit", *PYTHON_PEERS, "Speed-up", "Floor", "Over the floor"]]
    for row in rows:
        if row.best(OURS):
            figures = [milliseconds(row.best(column)) for column in [OURS, *PYTHON_PEERS]]
            floor = [milliseconds(row.best("floor")), times(row.over_floor(OURS))]
            name = row.name if row.counts else f"*{row.name}*"
            lines.append([name, *figures, speed_up(row, OURS), *floor])
    lines.append(["**Geometric mean**", *[""] * 5, f"**{mean(rows)}**", "", mean_over_floor(rows)])
    return markdown(lines) if len(lines) > 2 else ""


def other_table(rows: list[Row]) -> str:
    """Our pipeline under zarr-python, and our Rust."""
    lines = [
        ["Job", "Our pipeline", "Faster other one", "Speed-up", "Our Rust", "zarrs", "Speed-up", "Peak MiB"]
    ]
    for row in rows:
        if row.counts and row.best("pipeline", "zarrkit"):
            cells = [row.name]
            for ours in ("pipeline", "zarrkit"):
                runs = [row.best(ours), row.best(*RIVALS[ours])]
                cells += [*map(milliseconds, runs), times(row.speed_up(ours))]
            peaks = " / ".join(str(run.peak_kib >> 10) for run in runs if run and not run.stopped)
            lines.append([*cells, peaks])
    means = [f"**{mean(rows, ours)}**" for ours in ("pipeline", "zarrkit")]
    lines.append(["**Geometric mean**", "", "", means[0], "", "", means[1], ""])
    return markdown(lines) if len(lines) > 2 else ""


def size_table(rows: list[Row]) -> str:
    """Only where the engines' sizes differ."""
    columns = [OURS, *PYTHON_PEERS, "zarrs"]
    lines = [["Stored MiB", "zarrkit", *columns[1:]]]
    for row in rows:
        sizes = {run.column: f"{run.stored_bytes / 2**20:.1f}" for run in row.runs if run.stored_bytes}
        if row.counts and len(set(sizes.values())) > 1:
            lines.append([row.name, *(sizes.get(column, "") for column in columns)])
    return markdown(lines) if len(lines) > 1 else ""


def tables(rows: list[Row]) -> str:
    return "\n\n".join(filter(None, [python_table(rows), other_table(rows), size_table(rows)]))


def summary(sets: dict[str, list[Row]]) -> str:
    lines = [["Jobs", "Speed-up from Python", "Its worst job", "From Rust, over zarrs"]]
    for name, rows in sets.items():
        job, worst = min(speed_ups(rows).items(), key=lambda item: item[1])
        lines.append([SETS[name], f"**{mean(rows)}**", f"{times(worst)} ({job})", mean(rows, "zarrkit")])
    return markdown(lines)


def progress(row: Row) -> str:
    line = row.lines()[0]
    cells = (f"{name} {milliseconds(line.best(name))} {speed_up(line, name)}" for name in RIVALS)
    return f"{line.name}: {', '.join(cells)}, floor {milliseconds(line.best('floor'))}"


def file_systems(rows: list[Row]) -> str:
    usual = mode(row.file_system for row in rows)
    others = [f'"{row.name}" ran on {row.file_system}' for row in rows if row.file_system != usual]
    return f"The files were on {usual}{', but ' if others else ''}{' and '.join(others)}."


def setting() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    rust = subprocess.check_output(["rustc", "--version"], text=True).split()[1]
    lock = (ROOT / "benches" / "zarrs" / "Cargo.lock").read_text()
    zarrs = re.findall(r'name = "zarrs"\nversion = "(.*)"', lock)[0]
    return (
        f"{os.cpu_count()} cores of {processor[0]}, {platform.system()} {platform.release().split('-')[0]}. "
        f"Rust {rust}, Python {platform.python_version()}, zarrs {zarrs},\n"
        f"the zarrs package {version('zarrs')}, zarrista {version('zarrista')}, "
        f"TensorStore {version('tensorstore')}, zarr-python {version('zarr')}."
    )


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 7), layout="constrained")
    axes = figure.subplots()
    ratios = dict(sorted(speed_ups(rows).items(), key=lambda item: item[1]))
    names = [re.sub(r"^\w+", lambda kind: KINDS[kind[0]], name) for name in ratios]
    colours = ["#2b7bba" if ratio >= 1 else "#d9822b" for ratio in ratios.values()]
    bars = axes.barh(names, [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios.values()], padding=3)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *ratios.values()) / 1.4, max(ratios.values()) * 1.4)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="grey", linewidth=1)
    axes.margins(y=0.01)
    axes.set_title("How many times as fast zarrkit is as the fastest other library")
    axes.set_xlabel("From Python, at default settings. To the right of 1×, zarrkit is faster")
    figure.savefig(path, dpi=90)


def rewrite(page: Path, parts: dict[str, str]) -> None:
    text = page.read_text()
    for name, part in parts.items():
        before, rest = text.split(f"<!-- {name} -->")
        text = f"{before}<!-- {name} -->\n{part}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)


def publish(rows: list[Row]) -> None:
    sets = by_set(rows)
    speed = {"speed": summary(sets)}
    parts = {f"{name} set": tables(lines) for name, lines in sets.items()}
    machine = {"setting": f"{setting()}\n{file_systems(rows)}"}
    rewrite(ROOT / "docs" / "performance.md", speed | parts | machine)
    rewrite(ROOT / "README.md", speed)
    chart(sets["second"], ROOT / "docs" / "performance.png")
