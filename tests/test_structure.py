"""Rules that keep the code easy to find one's way in."""

import ast
import re
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CORE = sorted((ROOT / "ecbm_core").rglob("*.py"))
MOST_MODULES = 20


def test_no_folder_has_too_many_modules():
    sizes = Counter(path.parent.relative_to(ROOT).as_posix() for path in CORE)
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}


def test_no_public_class_name_means_two_things():
    places = defaultdict(list)
    for path in [*CORE, *(ROOT / "app").rglob("*.py")]:
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(path.relative_to(ROOT).as_posix())
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_no_module_that_reads_a_record_uses_a_cached_property_with_a_lock():
    sources = {path: path.read_text("utf-8") for path in CORE if "server" not in path.parts}
    locked = re.compile(r"from functools import .*cached_property")
    assert [n for n, s in sources.items() if "ecbm_core.store." in s and locked.search(s)] == []
