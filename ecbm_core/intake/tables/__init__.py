"""What a table says about a project's cases: groups, reference labels, boxes and other columns.
None of it is anybody's answer."""

from ecbm_core.intake.tables.applying import (
    apply_table,
    apply_understood,
    save_choices,
    saved_choices,
)
from ecbm_core.intake.tables.columns import (
    Columns,
    columns_of,
    identifying,
    lacks_unit,
    pixel_size_column,
)
from ecbm_core.intake.tables.names import (
    as_named,
    finder_of,
    images_among,
    images_named,
    named_beside,
)
from ecbm_core.intake.tables.rows import (
    CUT,
    SEVERAL_PATIENTS,
    AboutImage,
    Applied,
    about_images,
    geometry_of,
    of_several_patients,
    place_box,
)
from ecbm_core.intake.tables.understanding import is_reviewed, understand, understand_to_add

__all__ = [
    "CUT",
    "SEVERAL_PATIENTS",
    "AboutImage",
    "Applied",
    "Columns",
    "about_images",
    "apply_table",
    "apply_understood",
    "as_named",
    "columns_of",
    "finder_of",
    "geometry_of",
    "identifying",
    "images_among",
    "images_named",
    "is_reviewed",
    "lacks_unit",
    "named_beside",
    "of_several_patients",
    "pixel_size_column",
    "place_box",
    "save_choices",
    "saved_choices",
    "understand",
    "understand_to_add",
]
