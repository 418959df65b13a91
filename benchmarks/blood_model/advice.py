"""What the model says about its questions, in words."""

from benchmarks.blood_model.data import NEW_CLASSES
from ecbm_core.model.manifest import Advice, Counting

EXPECTS = (
    "A field of a stained blood film, or a picture of one cell, at any magnification. It works "
    "best with some red cells in view."
)
ADVICE = Advice(
    definitions={
        "cell_size": "Big if the cell is more than about twice as wide as the red cells near it.",
        "cell_shape": "Round if its outline is a circle or an oval; else irregular.",
        "nucleus_shape": (
            "Segmented if thin threads join its lobes: two, or more. An unsegmented nucleus is "
            "round, indented like a kidney, or a band of even width. Irregular is none of these."
        ),
        "nuclear_cytoplasmic_ratio": (
            "High if the nucleus fills most of the cell and leaves only a rim of cytoplasm."
        ),
        "chromatin_density": (
            "Densely packed chromatin is dark and clumped. Loosely packed is paler and lacy."
        ),
        "cytoplasm_vacuole": "Whether the cytoplasm has clear, unstained holes.",
        "cytoplasm_texture": "Frosted if it looks like ground glass; clear if it is smooth.",
        "cytoplasm_colour": "The colour of the cytoplasm itself, between any granules.",
        "granule_type": (
            "Small is like fine dust, round like beads of one size, and coarse is large and "
            "uneven. Nil means no granules."
        ),
        "granule_colour": "The colour of most of the granules. Nil means no granules.",
        "granularity": "Whether granules are plain to see in the cytoplasm.",
    },
    undescribed=NEW_CLASSES,
    doubt=0.97,
    counting=Counting(
        total="white cells",
        per_hundred=("Erythroblast",),
        left_out=("Platelet",),
        note="Only the largest platelets are found, so this is not a platelet count.",
        caution="The model can take a blast for a lymphocyte or a monocyte, even with no warning.",
    ),
)
