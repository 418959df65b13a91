import errno
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ecbm_core
from ecbm_core import EcbmError, ModelError, StorageError
from ecbm_core.model import folder

ODD_VALUES = [None, -1, 0, 3, 10**12, 0.5, float("nan"), "", "neural", "../x", [], {}, True]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("manifest.json", lambda b: b[:50], "is damaged: manifest.json is not valid JSON"),
        ("manifest.json", lambda b: b.replace(b'"format":3', b'"format":4'), "is in format 4"),
        (
            "manifest.json",
            lambda b: b.replace(b'"features":4', b'"features":5'),
            "is damaged: .* does not fit",
        ),
        ("energies.safetensors", lambda b: b[:-1], "is damaged: .* checksum"),
    ],
)
def test_a_bad_model_is_refused_by_name(small, name, change, cause):
    file = small.folder / name
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(ModelError, match=f"'small' {cause}"):
        _ = ecbm_core.load("small").solver


def places_in(node):
    """The keys that lead to each value in some JSON, at any depth."""
    if isinstance(node, dict):
        children = node.items()
    elif isinstance(node, list):
        children = enumerate(node)
    else:
        return
    for key, child in children:
        yield (key,)
        for place in places_in(child):
            yield (key, *place)


@settings(max_examples=300)
@given(st.data())
def test_a_changed_manifest_gives_a_model_or_a_named_error(small, data):
    content = small.manifest.model_dump(mode="json")
    *parents, last = data.draw(st.sampled_from(list(places_in(content))))
    node = content
    for key in parents:
        node = node[key]
    node[last] = data.draw(st.sampled_from(ODD_VALUES))
    (small.folder / "manifest.json").write_text(json.dumps(content))
    try:
        post = ecbm_core.load("small").observe_features(np.ones(4)).posterior().to_dict()
    except EcbmError as error:
        assert "'small'" in str(error)
    else:
        assert sum(post["class_probabilities"].values()) == pytest.approx(1)


def test_a_failed_write_leaves_the_old_model(small, monkeypatch):
    def disk_is_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_text", disk_is_full)
    with pytest.raises(StorageError, match="is full"):
        folder.write_model(small.folder, small.manifest, {folder.ENERGIES: {"a": np.ones(1)}})
    assert ecbm_core.load("small").version == small.version
    assert list(small.folder.parent.iterdir()) == [small.folder]
