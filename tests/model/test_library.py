import pytest

import ecbm_core
from ecbm_core import ModelError, StorageError
from ecbm_core.model import finding, library
from ecbm_core.networks.specs import EnergySpec
from tests.support.random_models import make_schema, random_model


def test_download_import_rename_delete(small):
    library.unpack(library.pack(small), "copy")
    library.rename("copy", "renamed")
    opened = ecbm_core.load("renamed")
    assert opened.version == small.version
    for name in ("small", "drawn-birds", "../up"):
        with pytest.raises(ModelError, match="name"):
            library.rename("renamed", name)
    library.delete("renamed")
    with pytest.raises(ModelError, match="has been deleted"):
        _ = opened.solver


def test_a_model_that_is_replaced_or_deleted_can_be_restored(small):
    other = random_model(small.folder, make_schema([2], 3), EnergySpec(features=4))
    library.delete("small")
    deleted, replaced = library.kept_models()
    assert (deleted.why, replaced.why) == ("deleted", "replaced")
    assert finding.by_version(small.version).folder == replaced.folder.resolve()
    assert finding.by_version(other.version) is None
    deleted.restore(library.free_folder("small"))
    with pytest.raises(StorageError):
        replaced.restore(small.folder)
    replaced.restore(library.free_folder("earlier"))
    assert ecbm_core.load("small").version == other.version
    assert finding.by_version(small.version).name == "earlier"
    assert library.kept_models() == []


@pytest.mark.parametrize(("old", "new"), [("Class 0", "Renamed"), ('"margin":0.6', '"margin":0.5')])
def test_the_version_covers_more_than_the_weights(small, old, new):
    manifest = small.folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    edited = ecbm_core.load("small")
    assert edited.version != small.version
    assert edited.weights_version == small.weights_version


def test_a_model_from_before_a_bundled_one_took_its_name_is_still_the_users(small):
    small.folder.rename(small.folder.with_name("birds"))
    assert ecbm_core.load("birds").version == small.version
    bundled = ecbm_core.load(library.bundled()["birds"])
    assert finding.by_version(bundled.version).folder == bundled.folder
    library.rename("birds", "my birds")
    assert ecbm_core.load("birds").version == bundled.version
