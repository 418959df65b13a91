"""Deep images keep their values, and all are seen through one scale."""

import gzip
import io
import json

import nibabel
import numpy as np
import pytest
import tifffile

import ecbm_core
from ecbm_core.errors import DataError
from ecbm_core.images.decode import decode, open_image
from ecbm_core.images.levels import DisplayScale, Window
from ecbm_core.intake import adding
from ecbm_core.predictions import display, models
from tests.images.test_depth import COLOURS, GREYS, tiff
from tests.support.dicoms import dicom
from tests.support.projects import Work, as_file
from tests.support.studies import start_study

TEXTURE = np.random.default_rng(0).integers(0, 8, (48, 64), dtype=np.uint16)
MIDDLE = 32, 24


def cell(brightness):
    values = TEXTURE.copy()
    values[14:34, 22:42] += brightness
    return values


def cells(*brightnesses):
    return [as_file(f"{each}.tif", tiff(cell(each))) for each in brightnesses]


def shown(work, case, at=MIDDLE, scales=()):
    content = work.project.pictures.for_display(work.case(case).image, scales)
    return open_image(content).getpixel(at)


def features(work, case):
    work.predictions.refresh()
    return work.project.features(work.predictions.model.features_key).get(
        work.case(case).image, None
    )


def grey(low, high, kind="grey"):
    return DisplayScale(kind=kind, channels=(Window(low=low, high=high),))


def test_every_kind_of_deep_file_is_stored_with_its_own_values():
    for name, content in (GREYS | COLOURS).items():
        picture, values = decode(content)
        if values:
            stored = values.as_file()
            assert decode(stored).deep.is_same(values), name
            assert open_image(stored) == picture, name
            assert b"secret" not in stored.lower()
            np.testing.assert_array_equal(
                np.atleast_3d(tifffile.imread(io.BytesIO(stored))), values.values
            )


def test_brighter_is_shown_brighter_in_whichever_order_the_files_come(store, first):
    work = Work.start(store, first, cells(200))
    alone, thumbnail = features(work, 1), work.project.pictures.thumbnail(work.case(1).image)
    for each in cells(400, 1000, 1500):
        work.add([each])
    np.testing.assert_allclose(
        [shown(work, n)[0] for n in (1, 2, 3, 4)], [25, 50, 125, 187], atol=1.5
    )
    assert work.project.pictures.thumbnail(work.case(1).image) != thumbnail
    assert not np.allclose(features(work, 1), alone)


def test_the_model_sees_what_the_project_shows(store, first):
    work = Work.start(store, first, cells(200, 1500))
    automatic = work.predictions.predicted(np.array([1]), "confidence")
    display.choose(work.project, "grey", grey(0, 400))
    assert work.predictions.waiting() == 2
    on_screen = work.project.pictures.for_display(work.case(1).image)
    np.testing.assert_allclose(features(work, 1), first.observe(on_screen).features, atol=1e-4)
    assert work.predictions.predicted(np.array([1]), "confidence") != automatic
    assert "brighter or darker" in work.add(cells(3000)).notes[0]
    assert shown(work, 1)[0] == pytest.approx(129, abs=3)
    display.choose(work.project, "grey", None)
    assert shown(work, 1)[0] == pytest.approx(12, abs=1.5)


def test_a_scale_that_shows_nothing_or_comes_during_a_study_is_refused(store, first):
    work = Work.start(store, first, cells(200))
    for kind, scale, why in ("grey", grey(5, 5), "wider"), ("CT", grey(0, 9, "CT"), "no images"):
        with pytest.raises(DataError, match=why):
            display.choose(work.project, kind, scale)
    start_study(work.project)
    with pytest.raises(DataError, match="study"):
        display.choose(work.project, "grey", grey(0, 400))


def test_sparse_spots_differ_and_a_fourth_channel_shows(store, first):
    spots = np.tile(TEXTURE, (4, 4))
    spots[4:7, 4:7], spots[40:43, 40:43] = 1500, 30_000
    channels = np.stack([TEXTURE, TEXTURE, TEXTURE, cell(3000)], axis=-1)
    files = [as_file("spots.tif", tiff(spots)), as_file("4.tif", tiff(channels, photometric="rgb"))]
    work = Work.start(store, first, files)
    assert [shown(work, 1, at)[0] for at in ((5, 5), (41, 41))] == [12, 233]
    assert min(shown(work, 2)) > 180
    off = Window(low=0, high=4095, is_shown=False)
    without = DisplayScale(kind="4 channels", channels=(*grey(0, 4095).channels * 3, off))
    assert max(shown(work, 2, scales=(without,))) < 2


def test_a_ct_can_be_seen_through_its_second_window(store, first):
    values = TEXTURE + 174  # lung, at -850
    values[:10], values[20:28, 28:36] = 1064, 524  # soft tissue, and a nodule at -500
    windows = {"WindowCenter": [40, -600], "WindowWidth": [400, 1500]}
    ct = dicom(values, Modality="CT", RescaleSlope=1, RescaleIntercept=-1024, **windows)
    work = Work.start(store, first, [as_file("ct.dcm", ct)])
    assert shown(work, 1)[0] == shown(work, 1, (5, 40))[0] == 0
    _, lung = work.project.pictures.summary(work.case(1).image).coding.windows
    display.choose(work.project, "CT", DisplayScale(kind="CT", channels=(lung,)))
    np.testing.assert_allclose([shown(work, 1)[0], shown(work, 1, (5, 40))[0]], [145, 85], atol=2)


def test_a_picture_of_8_bits_stays_until_its_file_is_added_again(store, first, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(adding, "decode", lambda content, **_: (open_image(content), None))
        work = Work.start(store, first, cells(200))
    work.answer(1, "crest", "yes")
    work.add(cells(1500))
    assert shown(work, 1)[0] > 199
    assert "now have all their values" in work.add(cells(200)).notes[0]
    assert shown(work, 1)[0] < 27 and work.review(1).values == {"crest": "yes"}
    assert work.add(cells(200)).notes == []


def test_a_damaged_deep_picture_is_not_shown_and_can_be_restored(store, first):
    work = Work.start(store, first, cells(200))
    path = work.project.pictures.path(work.case(1).image)
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)
    with pytest.raises(ecbm_core.ImageError, match="damaged"):
        shown(work, 1)
    assert work.add(cells(200)).restored == 1


@pytest.mark.parametrize("axes", [[[0, 1], [1, 1], [2, 1]], [[1, -1], [0, 1], [2, 1]]])
def test_a_nifti_volume_is_one_case_whose_slices_are_upright_and_on_one_scale(store, first, axes):
    volume = np.repeat(TEXTURE.T[..., None], 3, 2).astype(np.int16)  # to the right, front and head
    volume[-12:, -12:] = 200, 400, 1500
    image = nibabel.Nifti1Image(volume, np.diag([0.5, 0.5, 3, 1]))
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = b"secret"
    content = gzip.compress(image.as_reoriented(np.array(axes)).to_bytes())
    work = Work.start(store, first, [as_file("head.nii.gz", content)])
    views = [view.image for view in work.case(1).views]
    slices = [open_image(work.project.pictures.for_display(view)) for view in views]
    assert [each.getpixel((3, 3))[0] for each in slices] == [25, 50, 187]
    assert slices[0].size == (64, 48) and work.project.images.find(views[0]).pixel_size == (
        0.5,
        0.5,
    )
    assert b"secret" not in work.project.pictures.read(views[0])
    assert "damaged" in work.add([as_file("short.nii.gz", content[:-400])]).skipped[0]


def test_a_model_keeps_the_scale_that_it_was_trained_on(ecbm, store, first, tmp_path):
    rows = ["image,class,crest"]
    for n in range(24):
        (tmp_path / f"{n}.tif").write_bytes(tiff(cell([200, 3200][n % 2] + n)))
        rows.append(f"{n}.tif,{first.schema.classes[n % 2]},{['no', 'yes'][n % 2]}")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    out = tmp_path / "deep"
    ecbm("train", tmp_path / "t.csv", "--start-from", first.folder, "--epochs", 1, "--out", out)
    model = ecbm_core.load(out)
    assert model.scales == (grey(0, 4095),)
    dim = model.observe(tmp_path / "0.tif")
    assert dim.image.getpixel(MIDDLE)[0] < 14
    predicted = json.loads(ecbm("predict", out, tmp_path / "0.tif", "--json"))
    assert predicted == {"image": str(tmp_path / "0.tif")} | dim.posterior().to_dict()
    work = Work.start(store, first, cells(200), "other")
    models.use(work.project, model)
    assert shown(work, 1)[0] < 14
