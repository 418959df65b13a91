"""What a table says about a project's cases: groups, reference labels, boxes and other columns.
None of it is anybody's answer."""

from ecbm_core.intake.tables.applying import (
    apply_table,
    apply_understood,
    save_choices,
    saved_choices,
)
from ecbm_core.intake.tables.columns import Columns, columns_of, lacks_unit, pixel_size_column
from ecbm_core.intake.tables.names import finder_of, images_named
from ecbm_core.intake.tables.rows import AboutImage, Applied, about_images
from ecbm_core.intake.tables.understanding import is_reviewed, understand

__all__ = [
    "AboutImage",
    "Applied",
    "Columns",
    "about_images",
    "apply_table",
    "apply_understood",
    "columns_of",
    "finder_of",
    "images_named",
    "is_reviewed",
    "lacks_unit",
    "pixel_size_column",
    "save_choices",
    "saved_choices",
    "understand",
]
