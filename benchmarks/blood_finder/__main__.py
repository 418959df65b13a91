"""Trains the finder of `blood-cells` on every source. It resumes from `build/blood-finder`."""

import argparse
import shutil
from pathlib import Path

from benchmarks.blood_finder.training import weights_without

parser = argparse.ArgumentParser("python -m benchmarks.blood_finder", description=__doc__)
parser.add_argument("out", type=Path)
shutil.copyfile(weights_without(None), parser.parse_args().out)
