from app.report import own_images
from app.shared import bundled_images
from ecbm_core.progress import silent


def test_a_cell_of_the_bundled_birds_report_gives_as_many_images_as_it_counts(birds_model):
    mistakes = [
        cell for cell in birds_model.manifest.reports["test"].confusion if cell[0] != cell[1]
    ]
    label, said, count = max(mistakes, key=lambda cell: cell[2])
    data = bundled_images.data_of(birds_model, "test", silent)
    assert len(own_images.in_cell(birds_model, data, "", label, said, silent)) == count
