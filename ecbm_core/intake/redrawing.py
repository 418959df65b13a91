"""A picture that an earlier release decoded wrongly, once its file has been added again.

Only pictures are stored, never their files, so nothing can put one right before that.
"""

from dataclasses import replace

from ecbm_core.images.boxes import Box
from ecbm_core.images.scale import PixelSize
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.store.project import ProjectStore

NOTE = (
    "was misread when it was first added, and has been put right. Its answers are kept, but were "
    "given on the earlier picture."
)


def follow(
    project: ProjectStore, image: str, size_before: tuple[int, int], pixel_size: PixelSize | None
) -> None:
    """Within the transaction that replaces the picture. In every project that holds it, regions
    and crops follow its new shape, and its cases wait for new features and predictions."""
    width, height = project.pictures.size(image)
    across, down = width / size_before[0], height / size_before[1]

    def moved(box: Box | None) -> Box | None:
        if box is None:
            return None
        left, top, right, bottom = box
        return round(left * across), round(top * down), round(right * across), round(bottom * down)

    for holder in project.all_holding(image):
        predictions = Predictions(holder)
        with holder.writing():
            holder.images.save(image, pixel_size)
            # A picture only grows, so from the last box on none lands on another's place.
            for case in sorted(holder.cases.of_image(image), key=lambda c: c.box or ())[::-1]:
                holder.cases.forget_features(case.number)
                stored = holder.reviews.of_case(case.number)
                reviews = {name: replace(r, crop=moved(r.crop)) for name, r in stored.items()}
                predictions.save(replace(case, box=moved(case.box)), reviews, stored)
