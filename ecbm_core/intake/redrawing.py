"""A picture that an earlier release decoded wrongly or kept at 8 bits, once its file is back.

Only pictures are stored, never their files, so nothing can put one right before that.
"""

from dataclasses import replace

from PIL import Image

from ecbm_core.images.boxes import Box
from ecbm_core.store.project import ProjectStore

_UPGRADED = "Pictures that were stored with 8 bits now have all their values. Answers are kept."
_MISREAD = (
    "was misread when it was first added, and has been put right. Its answers are kept, but were "
    "given on the earlier picture."
)


def note_on(project: ProjectStore, name: str, picture: str, image: Image.Image) -> str:
    """Say why a stored picture is about to be replaced by a file that now decodes as `image`."""
    return _UPGRADED if project.pictures.shows(picture, image) else f"{name} {_MISREAD}"


def follow(project: ProjectStore, image: str, size_before: tuple[int, int]) -> None:
    """Within the transaction that replaces a picture: make its regions and crops follow its new
    shape, and leave its cases waiting for new features."""
    width, height = project.pictures.size(image)
    across, down = width / size_before[0], height / size_before[1]

    def moved(box: Box | None) -> Box | None:
        if box is None:
            return None
        left, top, right, bottom = box
        return round(left * across), round(top * down), round(right * across), round(bottom * down)

    showing = project.cases.showing(image)
    project.erase_features([image, *(case.image for case in showing)])
    for case in (case for case in showing if case.further_views):
        further = [
            v._replace(box=moved(v.box)) if v.image == image else v for v in case.further_views
        ]
        project.cases.save_views(case.number, further)
    # A picture only grows, so from the last box on none lands on another's place.
    for case in sorted(project.cases.of_image(image), key=lambda c: c.box or ())[::-1]:
        project.cases.save(replace(case, box=moved(case.box)))
        for review in project.reviews.stored(case.number):
            project.reviews.save(case.number, replace(review, crop=moved(review.crop)), review)
