"""A few real cases of a plan, in words and with their boxes and masks drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ecbm_core.data.dataset import first_few
from ecbm_core.images import masks
from ecbm_core.images.boxes import Box
from ecbm_core.intake.plans.inventory import Inventory, frames_of
from ecbm_core.intake.sources import Incoming

_BOX_COLOUR = "#00e5ff"
_MOST_LISTED = 4  # boxes or masks of one image


@dataclass
class PlannedImage:
    """All that a plan says of one image."""

    image: str
    name: str
    masks: list[Incoming] = field(default_factory=list)
    boxes: list[tuple[Box, str]] = field(default_factory=list)  # each with its class, or a blank
    frame: int = 0  # that the boxes are on
    facts: dict[str, str] = field(default_factory=dict)  # by what they are, such as "class"

    def lines(self) -> list[str]:
        found = [f"{what}: {fact}" for what, fact in self.facts.items()]
        if self.masks:
            found.append(f"mask: {first_few([file.name for file in self.masks], _MOST_LISTED)}")
        for number, (box, class_) in enumerate(self.boxes[:_MOST_LISTED], 1):
            found.append(f"box {number}: {class_ or ', '.join(map(str, box))}")
        if len(self.boxes) > _MOST_LISTED:
            found.append(f"and {len(self.boxes) - _MOST_LISTED:,} more boxes")
        return found + [f"on frame {self.frame + 1}"] * bool(self.frame)

    def drawn(self, inventory: Inventory, side: int) -> Image.Image:
        """Return a tile that is `side` pixels wide. Raise an ImageError if the image is missing."""
        frame = self.frame
        if self.masks and not self.boxes:  # a volume's first slice is seldom marked
            marked = (n for n, m in enumerate(frames_of(self.masks[0])) if not masks.is_blank(m))
            frame = min(next(marked, 0), inventory.geometry(self.image).frames - 1)
        whole = inventory.picture(self.image, frame)
        own = (mask for file in self.masks for mask in islice(frames_of(file), frame, frame + 1))
        tile = side, 3 * side // 4
        shown = ImageOps.contain(whole, tile).convert("RGBA")
        for mask in (*inventory.stored_masks(self.image), *own):
            shown.alpha_composite(masks.outline(mask.resize(shown.size, Image.Resampling.NEAREST)))
        draw, scale = ImageDraw.Draw(shown), shown.width / whole.width
        font = ImageFont.load_default(side // 16)
        for number, (box, _) in enumerate(self.boxes, 1):
            corners = [scale * edge for edge in box]
            draw.rectangle(corners, outline=_BOX_COLOUR, width=max(2, side // 160))
            if number <= _MOST_LISTED:
                place = corners[0] + 6, corners[1] + 2
                draw.text(
                    place, str(number), _BOX_COLOUR, font, stroke_width=2, stroke_fill="black"
                )
        return ImageOps.pad(shown.convert("RGB"), tile)


def spread(images: Sequence[PlannedImage], most: int) -> list[PlannedImage]:
    """Return some from the first to the last; of those with a box or a mask, if there are any."""
    images = [each for each in images if each.boxes or each.masks] or images
    count = min(most, len(images))
    return [images[i * (len(images) - 1) // max(1, count - 1)] for i in range(count)]
