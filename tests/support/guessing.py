"""A model whose stored report finds it no better than guessing at some questions."""

import json
import shutil

import ecbm_core


def guessing_model(folder):
    """Return a copy of `drawn-birds` that does not beat guessing at the class or at `crest`."""
    shutil.copytree(ecbm_core.load("drawn-birds").folder, folder)
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    report = manifest["reports"]["test"]
    for figures in (report["class_details"], report["concepts"]["crest"]["details"]):
        figures["guessing"]["gain"] = {"value": -0.02, "low": -0.05, "high": 0.01}
    manifest["rules"]["stop"] /= 2  # which gives it a version of its own
    (folder / "manifest.json").write_text(json.dumps(manifest), "utf-8")
    return ecbm_core.load(folder)
