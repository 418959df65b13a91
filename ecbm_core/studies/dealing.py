"""Which reader gets which case, and in which order. The same seed gives the same result."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ecbm_core.store.settings import Design

# A reader knows a case by its position alone. Its number tells when it was added, and so perhaps
# from which folder. No case has so high a number, and JavaScript can hold it.
LOWEST_POSITION = 10**14
_POSITIONS = 9 * 10**14
_LATER = 100  # a later deal takes so many times fewer positions, so that they never run out


class Dealt(NamedTuple):
    case: int
    reader: str
    position: int  # their cases are in its order


class Deal(NamedTuple):
    new: list[Dealt]
    short: int  # cases with fewer readers than the design asks for


def _drawn(*about: object) -> int:
    """Return a number that looks random, and is the same on every computer."""
    return int.from_bytes(hashlib.blake2b(repr(about).encode(), digest_size=8).digest())


def deal(
    design: Design,
    cases: Sequence[int],
    reading: Mapping[int, Collection[str]],
    barred: Mapping[int, Collection[str]],
    reached: Mapping[str, int] | None = None,
) -> Deal:
    """Give each case to the readers who have the fewest so far.

    By case, `reading` has those who count as its readers already, and `barred` those who can't.
    A reader's new cases come after the position that they have `reached`.
    """
    shuffled = sorted(cases, key=lambda case: _drawn(design.seed, case))
    shared = round(len(cases) * design.shared_percent / 100)
    load = Counter(name for names in reading.values() for name in names)
    new, short = [], 0
    for place, case in enumerate(shuffled):
        present = reading.get(case, ())
        wanted = max(0, (design.overlap if place < shared else 1) - len(present))
        excluded = {*present, *barred.get(case, ()), *design.unblinded_owners}
        free = [name for name in design.readers if name not in excluded]
        free.sort(key=lambda name: (load[name], _drawn(design.seed, case, name)))
        short += len(free) < wanted
        for name in free[:wanted]:
            load[name] += 1
            drawn, last = _drawn(design.seed, name, case) % _POSITIONS, (reached or {}).get(name)
            position = last + 1 + drawn // _LATER if last else LOWEST_POSITION + drawn
            new.append(Dealt(case, name, position))
    return Deal(new, short)
