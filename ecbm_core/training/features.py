"""A data set's features, cached on disk by image content."""

import hashlib
import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ecbm_core.data.dataset import Dataset, View
from ecbm_core.data.inspect import without_broken
from ecbm_core.errors import ImageError
from ecbm_core.images.decode import decoding_of, open_image, scales_for
from ecbm_core.images.formats import may_be_deep
from ecbm_core.images.levels import Scales, digest_of, merged
from ecbm_core.images.limits import read_bytes
from ecbm_core.model.model import Model
from ecbm_core.networks.batch import features_of
from ecbm_core.networks.specs import Pooling, pooled
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import Array
from ecbm_core.storage.database import connect, explained
from ecbm_core.storage.folders import readable_name
from ecbm_core.storage.paths import cache_for

if TYPE_CHECKING:
    from lightning.fabric import Fabric

    from ecbm_core.networks.extractor import Extractor


def cached_features(
    views: Sequence[View],
    key: str,
    make_extractor: Callable[[], "Extractor"],
    progress: Progress,
    scales: Scales = (),
) -> list[Array | ImageError]:
    """float16 features, or the reason, for each view. The backbone is built only if needed."""
    with _cache(key, views) as db:
        digests = _digests(views, scales)
        found: dict[int, Array | ImageError] = {}
        found.update(_stored(db, digests))
        missing = [i for i in range(len(views)) if i not in found]
        if missing:
            progress(Step("Reading images", 0, len(missing)))
            computed = _computed(make_extractor(), views, missing, scales)
            for done, (i, result) in enumerate(computed, 1):
                if not isinstance(result, ImageError):
                    _store(db, digests[i], result)
                found[i] = result
                progress(Step("Reading images", done, len(missing)))
    return [found[i] for i in range(len(views))]


def shared_features(
    fabric: "Fabric",
    views: Sequence[View],
    key: str,
    make_extractor: Callable[[], "Extractor"],
    progress: Progress,
    scales: Scales,
) -> list[Array | ImageError]:
    """Return `cached_features` to every process of a training run, each computing a share.

    Only the first process opens the cache. On a cluster it lies on a shared disk, where SQLite's
    write-ahead log can't serve several machines.
    """
    if fabric.world_size == 1:
        return cached_features(views, key, make_extractor, progress, scales)
    from torch.distributed import all_gather_object

    found: dict[int, Array | ImageError] = {}
    if fabric.is_global_zero:
        with _cache(key, views) as db:
            found.update(_stored(db, _digests(views, scales)))
    found = fabric.broadcast(found)
    missing = [i for i in range(len(views)) if i not in found]
    places = missing[fabric.global_rank :: fabric.world_size]
    own: dict[int, Array | ImageError] = {}
    for i, result in _computed(make_extractor(), views, places, scales) if places else ():
        own[i] = result
        progress(Step("Reading images", len(own), len(places)))
    shares = [own] * fabric.world_size
    all_gather_object(shares, own)
    for share in shares:
        found.update(share)
    if fabric.is_global_zero:
        new = [(views[i], found[i]) for i in missing]
        remember_features(
            key, [(view, each) for view, each in new if isinstance(each, np.ndarray)], scales
        )
    return [found[i] for i in range(len(views))]


def remember_features(key: str, known: Iterable[tuple[View, Array]], scales: Scales = ()) -> None:
    """Put features that were computed elsewhere into the cache."""
    rest = iter(known)
    first = list(itertools.islice(rest, 1))
    with _cache(key, [view for view, _ in first]) as db:
        for view, features in itertools.chain(first, rest):
            _store(db, _digests([view], scales)[0], features.astype(np.float16))


@contextmanager
def _cache(key: str, views: Sequence[View]) -> Iterator[sqlite3.Connection]:
    file = cache_for(views[0].path if views else None) / "features" / f"{key}.sqlite"
    with closing(connect(file)) as db, explained(file):
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("CREATE TABLE IF NOT EXISTS features (digest TEXT PRIMARY KEY, vector BLOB)")
        yield db


def _digests(views: Sequence[View], scales: Scales) -> list[str]:
    of_file = {path: _digest(path, scales) for path in {view.path for view in views}}
    return [
        of_file[path]
        and of_file[path]
        + "".join(f" {edge}" for edge in crop or ())
        + f" frame {frame}" * (frame > 0)
        for path, crop, frame in views
    ]


def _digest(path: Path, scales: Scales) -> str:
    """Features from an earlier decoding or on other scales have another, and are not found."""
    try:
        content = read_bytes(path)
    except ImageError:  # which is reported when it is decoded
        return ""
    decoding = decoding_of(content)
    digest = hashlib.sha256(content).hexdigest() + f" decoding {decoding}" * (decoding > 1)
    is_scaled = scales and may_be_deep(content[:4096])
    return f"{digest} scales {digest_of(scales)}" if is_scaled else digest


def _stored(db: sqlite3.Connection, digests: Sequence[str]) -> dict[int, Array]:
    """The features that the cache has, by the place of their digest."""
    stored = {}
    for i, digest in enumerate(digests):
        row = db.execute("SELECT vector FROM features WHERE digest = ?", (digest,)).fetchone()
        if row is not None:
            (vector,) = row
            stored[i] = np.frombuffer(vector, np.float16)
    return stored


def _store(db: sqlite3.Connection, digest: str, features: Array) -> None:
    sql = "INSERT OR REPLACE INTO features (digest, vector) VALUES (?, ?)"
    db.execute(sql, (digest, features.tobytes()))


def _computed(
    extractor: "Extractor", views: Sequence[View], places: Sequence[int], scales: Scales
) -> Iterator[tuple[int, Array | ImageError]]:
    """The features of the views at these places, rounded as the cache keeps them."""

    read = lru_cache(maxsize=2)(read_bytes)  # a file's frames follow each other

    def pixels_of(i: int) -> Array:
        path, crop, frame = views[i]
        image = open_image(read(path), name=readable_name(path.name), frame=frame, scales=scales)
        return extractor.preprocessing.pixels(image, crop)

    for i, result in features_of(lambda: extractor, places, pixels_of):
        if isinstance(result, ImageError):
            yield i, result
        else:
            yield i, result.astype(np.float16)


def every_view(data: Dataset) -> list[View]:
    """Return the views of all rows, end to end."""
    return [view for case in data.cases for view in case]


def scales_of(data: Dataset, trained_on: Scales = ()) -> Scales:
    """Return one display scale for each kind of deep image: its project's, or else the one that a
    model was `trained_on`, or else one that covers the data."""
    return scales_for((view.path for view in every_view(data)), merged(data.scales, trained_on))


def by_case(
    data: Dataset, results: Sequence[Array | ImageError], pooling: Pooling
) -> list[Array | ImageError]:
    """Pool the results of `every_view` into one for each row. A row fails if any view does."""
    remaining = iter(results)
    found: list[Array | ImageError] = []
    for case in data.cases:
        own = list(itertools.islice(remaining, len(case)))
        errors = [each for each in own if isinstance(each, ImageError)]
        found.append(errors[0] if errors else pooled(np.array(own), pooling))
    return found


def attach(data: Dataset, results: Sequence[Array | ImageError]) -> Dataset:
    """The data with these features, less the images that could not be read."""
    features = [result for result in results if not isinstance(result, ImageError)]
    return replace(without_broken(data, results), features=np.stack(features))


def as_seen_by(model: Model, data: Dataset, progress: Progress = silent) -> Dataset:
    """The data in a model's terms, with that model's features."""
    data = data.in_terms_of(model.schema)
    if data.features is not None:
        model.observe_features(data.features[0])  # fails if they are not as many as it takes
        return data
    scales = scales_of(data, model.scales)
    results = cached_features(
        every_view(data), model.features_key, lambda: model.extractor, progress, scales
    )
    return attach(data, by_case(data, results, model.preprocessing.pooling))
