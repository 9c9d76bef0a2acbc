"""Time and peak memory of `analyze`, `report` and `verify`, at the `large` template's size and ten times it.

    python -m benchmarks.scaling

A study can grow in two ways, so both are measured: more answers in each cell, and more subjects. Each
command is a fresh process, as a user would run it. The largest study takes about 1.5 GB of scratch space.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# Nothing of the kit is imported here: a child's peak memory starts from its parent's.
ROOT = Path(__file__).resolve().parent.parent
TEMPLATE = ROOT / "protocol" / "templates" / "large.json"
COMMANDS = {
    "report": ["report", "."],
    "verify": ["verify", "."],
    "analyze (answers)": ["analyze", "run/labels.jsonl"],
    "analyze (counts)": ["analyze", "report/counts.csv"],
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.processor_seconds:.1f} s of CPU), {self.peak_mib:,.0f} MiB"


def measure(arguments: list[str], folder: Path) -> Cost:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", *arguments], cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            output.seek(0)
            sys.exit(f"{' '.join(arguments)} failed:\n{output.read().decode()}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak)


def measure_study(scale: float, subjects: int) -> tuple[int, dict[str, Cost]]:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREREG_HOME"] = str(Path(scratch, "keys"))
        study = Path(scratch, "study")
        measure(["benchmarks.synthetic", str(study), f"--scale={scale}", f"--subjects={subjects}"], ROOT)
        with (study / "run" / "labels.jsonl").open("rb") as labels:
            answers = sum(1 for _ in labels)
        return answers, {name: measure(["prereg", *command], study) for name, command in COMMANDS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--scale", type=float, default=1.0, help="answers a cell, as a share of the template's"
    )
    parser.add_argument("--subjects", type=int, default=len(json.loads(TEMPLATE.read_text())["subjects"]))
    parser.add_argument("--factor", type=int, default=10, help="how many times larger the larger studies are")
    options = parser.parse_args()
    scale, subjects, factor = options.scale, options.subjects, options.factor
    studies = {
        "base": (scale, subjects),
        f"{factor}× answers": (scale * factor, subjects),
        f"{factor}× subjects": (scale, subjects * factor),
    }
    print(
        "| study | answers | command | seconds | processor seconds | peak MiB | time ratio | memory ratio |"
    )
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    base: dict[str, Cost] = {}
    for title, size in studies.items():
        answers, costs = measure_study(*size)
        base = base or costs
        for name, cost in costs.items():
            print(
                f"| {title} | {answers:,} | {name} | {cost.seconds:.1f} | {cost.processor_seconds:.1f} | "
                f"{cost.peak_mib:.0f} | {cost.processor_seconds / base[name].processor_seconds:.1f} | "
                f"{cost.peak_mib / base[name].peak_mib:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
