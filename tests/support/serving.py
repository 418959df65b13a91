"""`ecbm serve` in a process of its own, for tests and benchmarks."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Served(NamedTuple):
    url: str
    pid: int


@contextmanager
def served(*options: str) -> Iterator[Served]:
    command = [sys.executable, "-m", "ecbm_core", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            said = process.stderr.readline()
            address = re.search(r"http://[\d.:]+", said)
            assert address, said
            yield Served(address[0], process.pid)
        finally:
            process.kill()
