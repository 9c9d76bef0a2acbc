"""Time and peak memory of the everyday commands, each as a fresh process, after one run that is not timed.

python -m benchmarks.commands [FOLDER]
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.scaling import measure

REPEATS = 3


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREREG_HOME"] = str(Path(scratch, "keys"))
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        # `pip install` compiles the libraries, but `make setup` leaves that to their first import.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        measure(["prereg", "demo", str(folder / "warm-up"), "--template=smoke"], folder)
        once = {
            "demo": ["demo", folder / "demo"],
            "demo --template smoke": ["demo", folder / "smoke", "--template=smoke"],
        }
        repeated = {
            "--help": ["--help"],
            "check": ["check", folder / "demo"],
            "plan": ["plan", folder / "demo"],
            "verify bundle.zip": ["verify", folder / "demo" / "bundle.zip"],
        }
        for name, arguments in (once | repeated).items():
            runs = [
                measure(["prereg", *map(str, arguments)], folder)
                for _ in range(1 if name in once else REPEATS)
            ]
            print(f"prereg {name}: {max(runs, key=lambda run: run.seconds)}", flush=True)


if __name__ == "__main__":
    main()
