"""Run benchmarks and print their figures. The exit status is 1 if a target was missed.

`table1 DATA` runs the paper's protocol, and has options of its own.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.results import Result, write_block
from ecbm_core.errors import EcbmError
from ecbm_core.storage.paths import data_home

# Each is a module with `run(scratch: Path) -> Result`, and has a block in the docs.
NAMES = (
    "core",
    "runtimes",
    "features",
    "serving",
    "cells",
    "smears",
    "finding",
    "counting",
    "birds",
    "bundled_birds",
    "cell_baselines",
    "breast",
    "clinical_form",
    "calibration",
    "intervals",
    "paper_energies",
    "labelling",
    "form_effort",
    "coverage",
    "likely_errors",
    "adapting",
    "blocks",
    "refits",
    "scale",
    "similar_cases",
    "near_copies",
    "final_table",
    "wide_refit",
    "clicks",
    "views",
    "tabs",
    "team",
    "memory",
    "large_queue",
    "agreement",
    "neighbours",
    "adding",
    "planning",
    "large_table",
    "crashes",
    "training",
    "install",
)


def _run(name: str) -> Result:
    """With a scratch folder and an ECBM_HOME of its own."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["ECBM_HOME"] = str(scratch / "home")
        return importlib.import_module(f"benchmarks.{name}").run(scratch)


def _table1(arguments: list[str]) -> int:
    try:
        return importlib.import_module("benchmarks.table1").main(arguments)
    except EcbmError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2


def main() -> int:
    if sys.argv[1:2] == ["table1"]:
        return _table1(sys.argv[2:])
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", choices=("all", *NAMES))
    parser.add_argument("--write", action="store_true", help="update the docs")
    arguments = parser.parse_args()
    names = NAMES if "all" in arguments.names else arguments.names

    os.environ["ECBM_DATA"] = str(data_home())  # or it would move with ECBM_HOME
    misses = []
    for name in names:
        result = _run(name)
        print(f"\n## {name}\n\n{result.markdown()}", flush=True)
        if arguments.write:
            write_block(name, result.markdown())
        misses += [f"{name}: {miss}" for miss in result.misses()]
    if misses:
        print("\nTargets missed:", *misses, sep="\n  ")
        return 1
    print("\nNo target was missed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
