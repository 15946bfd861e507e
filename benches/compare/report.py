"""The table and the chart."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
PEERS = ["zarrs", "TensorStore", "zarr-python"]
COLUMNS = ["zarrkit", *PEERS, "floor"]


@dataclass
class Measurement:
    seconds: float
    crc32: int
    bytes: int
    peak_kib: int


@dataclass
class Row:
    name: str
    target: float | None
    results: dict[str, Measurement]

    def fastest_peer(self) -> Measurement | None:
        return min(
            (self.results[peer] for peer in PEERS if peer in self.results),
            key=lambda m: m.seconds,
            default=None,
        )

    def speed_up(self) -> float | None:
        peer = self.fastest_peer()
        return None if peer is None else peer.seconds / self.results["zarrkit"].seconds


def milliseconds(measured: Measurement | None) -> str:
    if measured is None:
        return ""
    return f"{measured.seconds * 1000:.0f}" if measured.seconds >= 0.1 else f"{measured.seconds * 1000:.3g}"


def table(rows: list[Row]) -> str:
    lines = [["Workload", *COLUMNS, "Speed-up", "Target", "Peak MiB"]]
    for row in rows:
        ratio = row.speed_up()
        verdict = ["", ""]
        if ratio and row.target:
            verdict = [f"{ratio:.2f}×", f"{row.target:g}×" + (" **missed**" if ratio < row.target else "")]
        peaks = " / ".join(str(m.peak_kib >> 10) for m in (row.results["zarrkit"], row.fastest_peer()) if m)
        lines.append(
            [row.name, *(milliseconds(row.results.get(column)) for column in COLUMNS), *verdict, peaks]
        )
    return markdown(lines)


def python_table(rows: list[Row]) -> str:
    def ratio(row: Row, over: str, under: str) -> str:
        pair = row.results.get(over), row.results.get(under)
        return f"{pair[0].seconds / pair[1].seconds:.2f}×" if pair[0] and pair[1] else ""

    lines = [
        ["Workload", "Direct API", "Time over Rust's", "Pipeline", "zarrs package", "Pipeline's speed-up"]
    ]
    for row in rows:
        direct, ours, theirs = (
            milliseconds(row.results.get(name)) for name in ("direct API", "pipeline", "zarrs package")
        )
        if row.target:
            lines.append(
                [
                    row.name,
                    direct,
                    ratio(row, "direct API", "zarrkit"),
                    ours,
                    theirs,
                    ratio(row, "zarrs package", "pipeline"),
                ]
            )
    return markdown(lines)


def markdown(lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(lines[0]) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [lines[0], rule, *lines[1:]])


def setting() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    rust = subprocess.run(["rustc", "--version"], capture_output=True, text=True, check=True).stdout.split()[
        1
    ]
    zarrs = re.findall(r'name = "zarrs"\nversion = "(.*)"', (DOCS.parent / "Cargo.lock").read_text())[0]
    return (
        f"{os.cpu_count()} cores of {processor[0]}, {platform.system()} {platform.release().split('-')[0]}. "
        f"Rust {rust}, Python {platform.python_version()}, zarrs {zarrs}, "
        f"TensorStore {version('tensorstore')}, zarr-python {version('zarr')}, the zarrs package {version('zarrs')}."
    )


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    bars = [
        (row.name, ratio, row.target) for row in reversed(rows) if (ratio := row.speed_up()) and row.target
    ]
    names, ratios, targets = zip(*bars, strict=True)
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    axes = figure.subplots()
    colours = ["#2b7bba" if ratio >= target else "#d9822b" for _, ratio, target in bars]
    drawn = axes.barh(names, ratios, color=colours)
    axes.bar_label(drawn, fmt="%.1f×", label_type="center", color="white")
    axes.scatter(targets, names, marker="|", s=250, color="black", label="target (orange bars miss it)")
    axes.axvline(1, color="grey", linewidth=1, label="fastest peer")
    axes.set_xlabel("zarrkit's speed-up over the fastest of zarrs, TensorStore and zarr-python")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)


def publish(rows: list[Row]) -> None:
    page = DOCS / "performance.md"
    text = page.read_text()
    for name, part in {"measured": f"{setting()}\n\n{table(rows)}", "python": python_table(rows)}.items():
        before, rest = text.split(f"<!-- {name} -->")
        text = f"{before}<!-- {name} -->\n{part}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)
    chart(rows, DOCS / "performance.png")
