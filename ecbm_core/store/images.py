"""Which images a project holds, under which names, and with which masks."""

from collections.abc import Iterable
from typing import NamedTuple

from ecbm_core.images.levels import Span
from ecbm_core.images.paths import FRAME, shown_name, stem_of
from ecbm_core.images.scale import PixelSize
from ecbm_core.records.cases import ImageRecord
from ecbm_core.store.database import Rows, to_json

_BESIDE = (
    "SELECT views.image FROM views JOIN cases ON number = case_number WHERE cases.image = :image"
)
_OF_KIND = "FROM images WHERE json_extract(pixels, '$.span.kind') = :kind"
_MOST_SPANS = 1000


def frame_name(file_name: str, frame: int) -> str:
    """Return the name of a file's frame, counting from 0. The first has the file's own."""
    return f"{file_name} (frame {frame + 1})" if frame else file_name


def file_of(name: str) -> str:
    """Return the name of the file that an image, or a frame, came from."""
    return FRAME.sub("", name)


class NamedImage(NamedTuple):
    name: str
    image: str


class Images(Rows):
    def find(self, image: str) -> ImageRecord | None:
        rows = self._run("SELECT * FROM images WHERE id = :id", id=image)
        if not rows:
            return None
        width, height = rows[0]["pixel_width_mm"], rows[0]["pixel_height_mm"]
        return ImageRecord(image, PixelSize(width, height) if width else None)

    def save(self, image: str, pixel_size: PixelSize | None = None) -> None:
        """Record an image. A pixel size that is known stays, unless another is given."""
        self._database.before_changing("image", image)
        if pixel_size is None:
            self._run("INSERT OR IGNORE INTO images (id) VALUES (:id)", id=image)
        else:
            width, height = pixel_size
            self._put("images", id=image, pixel_width_mm=width, pixel_height_mm=height)

    def checksum(self, image: str) -> int | None:
        return self._value("SELECT checksum FROM images WHERE id = :id", id=image)

    def save_checksum(self, image: str, checksum: int | None) -> None:
        self._database.before_changing("image", image)
        self._put("images", id=image, checksum=checksum)

    def with_pixels(self, digest: str) -> str | None:
        """Return the image that was noted with this digest of its pixels."""
        return self._value("SELECT id FROM images WHERE instr(pixels, :digest)", digest=digest)

    def note_pixels(self, image: str, digest: str) -> None:
        sql = "UPDATE images SET pixels = json_set(coalesce(pixels, '{}'), '$.digest', :digest)"
        self._run(f"{sql} WHERE id = :id", id=image, digest=digest)

    def give_scale(self, image: str, width: float | None) -> None:
        """Keep the width of a finder's ruler, in pixels, as a person has given it."""
        sql = "UPDATE images SET pixels = json_set(coalesce(pixels, '{}'), '$.ruler', :width)"
        self._run(f"{sql} WHERE id = :id", id=image, width=width)

    def given_scales(self) -> dict[str, float]:
        sql = "SELECT id, json_extract(pixels, '$.ruler') AS width FROM images WHERE width"
        return dict(map(tuple, self._run(sql)))

    def note_span(self, image: str, span: Span) -> None:
        sql = "UPDATE images SET pixels = json_set(coalesce(pixels, '{}'), '$.span', json(:span))"
        self._run(f"{sql} WHERE id = :id", id=image, span=span.model_dump_json())

    def note_orientation(self, image: str, orientation: int) -> None:
        """Note the EXIF orientation by which its file was turned upright."""
        sql = "UPDATE images SET pixels = json_set(coalesce(pixels, '{}'), '$.orientation', :turn)"
        self._run(f"{sql} WHERE id = :id", id=image, turn=orientation)

    def orientation(self, image: str) -> int | None:
        sql = "SELECT json_extract(pixels, '$.orientation') FROM images WHERE id = :id"
        return self._value(sql, id=image)

    def spans(self, kind: str) -> list[Span]:
        """Return those of the deep images of a kind, or of a fair sample, as ids are hashes."""
        sql = f"SELECT json_extract(pixels, '$.span') {_OF_KIND} ORDER BY id LIMIT {_MOST_SPANS}"
        return [Span.model_validate_json(span) for (span,) in self._run(sql, kind=kind)]

    def touch_kind(self, kind: str) -> list[str]:
        """Note that the cases which show deep images of a kind have changed. Return those images,
        and the cases' first ones, under which the features of all their views are kept."""
        showing = (
            f"image IN (SELECT id {_OF_KIND}) "
            f"OR number IN (SELECT case_number FROM views WHERE image IN (SELECT id {_OF_KIND}))"
        )
        sql = f"UPDATE cases SET revision = (SELECT revision FROM project) WHERE {showing}"
        self._run(sql, kind=kind)
        sql = f"SELECT image FROM cases WHERE {showing} UNION SELECT id {_OF_KIND}"
        return [image for (image,) in self._run(sql, kind=kind)]

    def delete(self, image: str) -> None:
        self._database.before_changing("image", image)
        self._run("DELETE FROM images WHERE id = :id", id=image)

    def add_name(self, image: str, path: str) -> None:
        """`path` may say which folder was added, as `whole_path` writes it."""
        self._database.before_changing("image", image)
        self._put("names", image=image, name=path, stem=stem_of(path))

    def paths(self, images: Iterable[str] | None = None) -> list[NamedImage]:
        """Return every path that these images, or all, have been added under."""
        if images is None:
            rows = self._run("SELECT name, image FROM names")
        else:
            wanted = "image IN (SELECT value FROM json_each(:images))"
            rows = self._run(
                f"SELECT name, image FROM names WHERE {wanted}", images=to_json(list(images))
            )
        return [NamedImage(name, image) for name, image in rows]

    def ids(self) -> frozenset[str]:
        return frozenset(image for (image,) in self._run("SELECT id FROM images"))

    def names(self) -> list[NamedImage]:
        return list(dict.fromkeys(NamedImage(shown_name(p), image) for p, image in self.paths()))

    def names_of(self, images: Iterable[str]) -> dict[str, str]:
        """Return a name for each of these images."""
        named = sorted(
            ((shown_name(path), image) for path, image in self.paths(images)), reverse=True
        )
        return {image: name for name, image in named}

    def frames(self, image: str) -> list[str]:
        """Return an image, and the later frames that the project has of the same file."""
        later: dict[str, tuple[int, str]] = {}
        for (name,) in self._run("SELECT name FROM names WHERE image = :image", image=image):
            sql = "SELECT name, image FROM names WHERE stem > :start AND stem < :start || ':'"
            start = stem_of(f"{name} (frame ")
            rows = self._run(sql, start=start)
            if rows and sum(each.name == name for each in self.with_stem(stem_of(name))) > 1:
                # Another file has had this name too.
                rows = self._run(f"{sql} AND image IN ({_BESIDE})", start=start, image=image)
            later |= {
                frame: (len(shown_name(n)), shown_name(n))
                for n, frame in rows
                if file_of(n) == name
            }
        return [image, *sorted(later, key=later.__getitem__)]

    def stems_of(self, image: str) -> set[str]:
        sql = "SELECT stem FROM names WHERE image = :image"
        return {row["stem"] for row in self._run(sql, image=image)}

    def with_stem(self, stem: str) -> list[NamedImage]:
        sql = "SELECT name, image FROM names WHERE stem = :stem"
        return [NamedImage(row["name"], row["image"]) for row in self._run(sql, stem=stem)]

    def add_mask(self, image: str, mask: str) -> None:
        self._database.before_changing("image", image)
        self._put("masks", image=image, mask=mask)

    def remove_mask(self, image: str, mask: str) -> None:
        self._database.before_changing("image", image)
        sql = "DELETE FROM masks WHERE image = :image AND mask = :mask"
        self._run(sql, image=image, mask=mask)

    def masks(self, image: str) -> list[str]:
        sql = "SELECT mask FROM masks WHERE image = :image"
        return [row["mask"] for row in self._run(sql, image=image)]

    def is_in_use(self, picture: str) -> bool:
        """Return whether the project holds this picture, as an image or as a mask."""
        sql = "SELECT 1 FROM images WHERE id = :id UNION ALL SELECT 1 FROM masks WHERE mask = :id"
        return bool(self._run(f"{sql} LIMIT 1", id=picture))

    def pictures(self) -> list[str]:
        """Return the id of every image and mask."""
        sql = "SELECT id FROM images UNION SELECT mask FROM masks"
        return [row["id"] for row in self._run(sql)]
