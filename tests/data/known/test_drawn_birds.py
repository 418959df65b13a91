"""The synthetic birds."""

from ecbm_core.data.known import drawn_birds
from ecbm_core.data.sources import open_dataset


def test_a_seed_always_gives_the_same_bird():
    assert drawn_birds.sample(5).drawing.image == drawn_birds.sample(5).drawing.image


def test_parts_go_together_and_every_species_is_tested(tmp_path):
    drawn_birds.write(tmp_path, count=72)
    data = open_dataset(tmp_path)
    breast = data.schema.concept_index("breast_colour")
    belly = data.schema.concept_index("belly_colour")
    assert (data.concepts[:, breast] == data.concepts[:, belly]).all()
    assert len(set(data.split("test").classes)) == 12
    assert data.model_for_unusual == "birds"
