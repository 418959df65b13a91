"""What holds for every command."""

import subprocess
import sys

import pytest

HELP_AND_A_HEATMAP = """
import sys
from ecbm_core import cli

cli.run(["--help"])
cli.run(["train", "--help"])
cli.run(["heatmap", "blood-cells", "class-concept", "--out", sys.argv[1]])
assert "torch" not in sys.modules
assert "streamlit" not in sys.modules

import ecbm_core.server.api.app, ecbm_core.server.routes  # which the app's first paint waits for
assert not {"torch", "sklearn", "streamlit"} & set(sys.modules)
"""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("predict nothing x.jpg", "no model or folder named 'nothing'"),
        ("predict drawn-birds x.jpg", "Can't read x.jpg"),
        ("predict drawn-birds x.jpg --set crst=yes", "'crst' is not a concept"),
        ("predict drawn-birds x.jpg --set crest", "CONCEPT=VALUE"),
        ("predict drawn-birds", "Missing argument"),
        ("heatmap drawn-birds joint --out x.png", "needs --class"),
        ("heatmap drawn-birds class-concept --out x.gif", "Use .png, .svg or .csv"),
        ("evaluate drawn-birds nowhere", "There is no nowhere"),
        ("train x --out m --epochs 0", "epochs"),
        ("data get mnist", "Choose from: wbcatt"),
    ],
)
def test_bad_input_gets_one_line(ecbm, arguments, cause):
    (line,) = ecbm(*arguments.split(), fails=True).splitlines()
    assert cause in line


def test_help_and_heatmaps_never_import_torch_and_the_core_never_imports_streamlit(tmp_path):
    command = [sys.executable, "-c", HELP_AND_A_HEATMAP, tmp_path / "h.csv"]
    result = subprocess.run(command, capture_output=True)
    assert result.returncode == 0, result.stderr
