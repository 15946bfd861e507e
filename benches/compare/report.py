"""The tables and the chart."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, mode

from .results import PYTHON_PEERS, RIVALS, ROOT, Row, Run

SETS = {"first": "zstd or raw, warm", "second": "Data as people store it"}


def by_set(rows: list[Row]) -> dict[str, list[Row]]:
    """The lines of each set's tables."""
    lines = [line for row in rows for line in row.by_exactness()]
    return {name: chosen for name in SETS if (chosen := [line for line in lines if line.set == name])}


def milliseconds(run: Run | None) -> str:
    if run is None:
        return ""
    figure = f"{run.seconds * 1000:.0f}" if run.seconds >= 0.1 else f"{run.seconds * 1000:.3g}"
    return f"over {figure}" if run.stopped else figure


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def speed_ups(rows: list[Row], column: str = "direct API") -> dict[str, float]:
    """For the rows that have a target."""
    ratios = {row.name: row.speed_up(column) for row in rows if row.target}
    return {name: ratio for name, ratio in ratios.items() if ratio}


def mean(rows: list[Row], column: str = "direct API") -> str:
    ratios = speed_ups(rows, column).values()
    return f"**{times(geometric_mean(ratios))}**" if ratios else ""


def worst(rows: list[Row], column: str = "direct API") -> str:
    ratios = speed_ups(rows, column)
    if not ratios:
        return ""
    name = min(ratios, key=ratios.__getitem__)
    return f"{times(ratios[name])} ({name})"


def markdown(lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(lines[0]) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [lines[0], rule, *lines[1:]])


def python_table(rows: list[Row]) -> str:
    lines = [["From Python", "Direct API", *PYTHON_PEERS, "Speed-up", "Target"]]
    for row in rows:
        ours = milliseconds(row.best("direct API"))
        peers = [milliseconds(row.best(peer)) for peer in PYTHON_PEERS]
        ratio = row.speed_up("direct API")
        target = f"{row.target:g}×" if ratio and row.target else ""
        if ratio and row.target and ratio < row.target:
            target += " **missed**"
        lines.append([row.name, ours, *peers, times(ratio), target])
    lines.append(["**Geometric mean**", "", *[""] * len(PYTHON_PEERS), mean(rows), ""])
    return markdown(lines)


def pipeline_table(rows: list[Row]) -> str:
    columns = ["pipeline", *RIVALS["pipeline"]]
    lines = [["Under zarr-python", "Our pipeline", "zarrs package", "Its own", "Speed-up"]]
    for row in rows:
        if row.best("pipeline"):
            figures = [milliseconds(row.best(column)) for column in columns]
            lines.append([row.name, *figures, times(row.speed_up("pipeline"))])
    lines.append(["**Geometric mean**", *[""] * len(columns), mean(rows, "pipeline")])
    return markdown(lines)


def rust_table(rows: list[Row]) -> str:
    columns = ["zarrkit", "zarrs"]
    if any(row.best("floor") for row in rows):
        columns.append("floor")
    lines = [["From Rust", *columns, "Speed-up", "Peak MiB"]]
    for row in rows:
        figures = [milliseconds(row.best(column)) for column in columns]
        runs = [row.best("zarrkit"), row.best("zarrs")]
        peaks = " / ".join(str(run.peak_kib >> 10) for run in runs if run and not run.stopped)
        lines.append([row.name, *figures, times(row.speed_up("zarrkit")), peaks])
    lines.append(["**Geometric mean**", *[""] * len(columns), mean(rows, "zarrkit"), ""])
    return markdown(lines)


def size_table(rows: list[Row]) -> str:
    columns = ["direct API", *PYTHON_PEERS, "zarrs"]
    lines = [["Stored MiB", "Direct API", *columns[1:]]]
    for row in rows:
        sizes = {run.column: f"{run.stored_bytes / 2**20:.1f}" for run in row.runs if run.stored_bytes}
        if sizes:
            lines.append([row.name, *(sizes.get(column, "") for column in columns)])
    return markdown(lines) if len(lines) > 1 else ""


def tables(rows: list[Row]) -> str:
    lead = f"The geometric mean of the speed-ups is {mean(rows)}, and the worst is {worst(rows)}."
    parts = [python_table(rows), pipeline_table(rows), rust_table(rows), size_table(rows)]
    return "\n\n".join(filter(None, [lead if speed_ups(rows) else "", *parts]))


def summary(sets: dict[str, list[Row]]) -> str:
    lines = [["Set", "Geometric mean", "Worst row", "From Rust, over zarrs"]]
    for name, rows in sets.items():
        lines.append([SETS[name], mean(rows), worst(rows), mean(rows, "zarrkit").strip("*")])
    return markdown(lines)


def progress(row: Row) -> str:
    counted = row.by_exactness()[0]
    cells = (f"{name} {milliseconds(counted.best(name))} {times(counted.speed_up(name))}" for name in RIVALS)
    return f"{counted.name}: {', '.join(cells)}"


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


def chart(sets: dict[str, list[Row]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(14, 7.5), layout="constrained")
    for axes, (name, rows) in zip(figure.subplots(1, len(sets)), sets.items(), strict=True):
        ratios = speed_ups(rows)
        targets = {row.name: row.target for row in rows if row.target and row.name in ratios}
        colours = ["#2b7bba" if ratios[row] >= targets[row] else "#d9822b" for row in ratios]
        names = [f"{row}  {times(ratio)}" for row, ratio in ratios.items()]
        axes.barh(names, [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
        marks = axes.scatter(list(targets.values()), names, marker="|", s=250, color="black")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}×")
        level = axes.axvline(1, color="grey", linewidth=1)
        axes.invert_yaxis()
        axes.set_title(SETS[name])
        axes.set_xlabel("speed-up over the fastest peer, from Python")
    labels = ["target (orange bars miss it)", "fastest peer"]
    figure.legend([marks, level], labels, loc="outside lower center", ncols=2)
    figure.savefig(path, dpi=80)


def rewrite(page: Path, parts: dict[str, str]) -> None:
    text = page.read_text()
    for name, part in parts.items():
        before, rest = text.split(f"<!-- {name} -->")
        text = f"{before}<!-- {name} -->\n{part}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)


def publish(rows: list[Row]) -> None:
    sets = by_set(rows)
    parts = {f"{name} set": tables(lines) for name, lines in sets.items()}
    rewrite(ROOT / "docs" / "performance.md", parts | {"setting": f"{setting()}\n{file_systems(rows)}"})
    rewrite(ROOT / "README.md", {"speed": summary(sets)})
    chart(sets, ROOT / "docs" / "performance.png")
