"""Medians, targets, and the Markdown that reports them."""

import operator
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

US = "gateway"

Sample = dict[str, float]


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    unit: str
    scale: float = 1

    def show(self, value: float) -> str:
        scaled = value * self.scale
        return f"{scaled:,.{0 if abs(scaled) >= 100 else 1}f} {self.unit}"


CPU = Measure("cpu", "CPU time", "ms", 1e3)
WALL = Measure("wall", "Wall time", "ms", 1e3)
PEAK = Measure("peak", "Peak memory", "MiB", 2**-20)
CPU_PER_CALL = Measure("cpu", "CPU time a call", "µs", 1e6)

RELATIONS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}


@dataclass(frozen=True)
class Row:
    work: str
    measure: str
    ours: str
    others: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""
    failures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    work: str
    medians: dict[str, Sample]
    failures: dict[str, str]

    def row(
        self, measure: Measure, *against: str, target: tuple[str, float] | None = None, ours: str = US
    ) -> Row:
        """Our figure, and its ratio to the lowest of those in `against`."""
        values = {name: sample[measure.key] for name, sample in self.medians.items()}
        shown = {
            name: measure.show(values[name]) if name in values else "failed" for name in (ours, *against)
        }
        failures = {name: self.failures[name] for name in shown if name in self.failures}
        ratio = met = ""
        if against and not failures and (best := min(values[name] for name in against)) > 0:
            ratio = f"{values[ours] / best:.2f}"
            if target:
                met = "yes" if RELATIONS[target[0]](values[ours] / best, target[1]) else "**no**"
        others = ", ".join(f"{name} {shown[name]}" for name in against)
        goal = f"{target[0]} {target[1]:g}" if target else ""
        return Row(self.work, measure.label, shown[ours], others, ratio, goal, met, failures)


def markdown(rows: Sequence[Row]) -> str:
    lines = [
        "| Work | Measure | Gateway | Compared with | Ratio | Target | Met |",
        "|---|---|--:|---|--:|---|---|",
    ]
    lines += [
        f"| {' | '.join((r.work, r.measure, r.ours, r.others, r.ratio, r.target, r.met))} |" for r in rows
    ]
    lines += ["", "The ratio is the gateway's figure divided by the best one beside it.", ""]
    failures = {(row.work, name): why for row in rows for name, why in row.failures.items()}
    lines += [f"- {work}: {name} failed. {' '.join(why.split())}" for (work, name), why in failures.items()]
    return "\n".join(lines).rstrip()


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    model = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    return (
        f"{model}, {psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}; "
        f"load average {os.getloadavg()[0]:.1f} at the start"
    )
