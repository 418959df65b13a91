"""Why this class, and what would change it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecbm_core.data.kinds import with_kinds
from ecbm_core.errors import ModelError
from ecbm_core.inference.factorised import Factorised
from ecbm_core.inference.joint import Joint, logsumexp
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model.case import Case
from ecbm_core.schema import UNKNOWN, Array, Schema

_NUMBERS = 4_000_000  # the budget for averaging over orders
_MAX_ORDER_PAIRS = 16
_MAX_CHANGES = 4
_CANDIDATES = 6000  # sets of changes tried at each size
_GRADIENT_CANDIDATES = 24  # where each try is a descent


@dataclass(frozen=True)
class Evidence:
    """Log-odds of the leading class against the runner-up; the parts add up to the total."""

    leader: str
    runner_up: str
    total: float
    image: float  # what the image says of the class directly, and how common the classes are
    concepts: dict[str, float]  # those that apply


def evidence(case: Case, post: Posterior, against: str | None = None) -> Evidence:
    """Each concept's share is how far the log-odds move when its evidence (an answer, or else its
    image energy) is added, averaged over orders of adding them. With one component per class the
    order makes no difference. A class that the user set leads, but is not counted as evidence, and
    nor is what a condition on the class implies. What the image shows of a concept that does not
    apply counts as the image's own.
    `against` names a class to take the runner-up's place."""
    schema = post.joint.schema
    if not schema.has_classes:
        raise ModelError("This model has only concepts, so there is no class to explain.")
    applies = post.shown != UNKNOWN
    leader = post.shown_class
    runner_up = _runner_up(case, post, leader)
    if against is not None and schema.class_index(against) != leader:
        runner_up = schema.class_index(against)
    log_odds_with = _gradient_log_odds if case.model.solver.prior is None else _exact_log_odds
    orders = _orders(case)
    shares = np.zeros(len(applies))
    for order in (each[applies[each]] for each in orders):
        # [S, G] whose evidence has been added: none, the first concept's, ... all.
        added = np.ones((len(order) + 1, len(applies)), bool)
        added[:, order] = np.tri(len(order) + 1, len(order), -1, bool)
        log_odds = log_odds_with(case, post, added, leader, runner_up)
        shares[order] += np.diff(log_odds) / len(orders)
    return Evidence(
        leader=schema.classes[leader],
        runner_up=schema.classes[runner_up],
        total=float(log_odds[-1]),  # every order starts and ends at the same log-odds
        image=float(log_odds[0]),
        concepts={schema.names[g]: float(shares[g]) for g in np.flatnonzero(applies)},
    )


def _runner_up(case: Case, post: Posterior, leader: int) -> int:
    if case.model.solver.prior is None:
        scores = post.belief.classes[0].copy()
    else:  # from the answers alone, since a class that the user set leaves the others at 0
        scores = post.joint.log_prob(post.answered[None])[0].copy()
    scores[leader] = -np.inf
    return int(scores.argmax())


def _orders(case: Case) -> list[Array]:
    """Seeded orders of the concepts, each followed by its reverse; as many as the budget allows."""
    prior = case.model.solver.prior
    n_concepts = len(case.model.schema.concepts)
    pairs = 1
    if prior is not None and n_concepts:
        pairs = int(np.clip(_NUMBERS // (2 * n_concepts * prior.cost), 1, _MAX_ORDER_PAIRS))
    rng = np.random.default_rng(0)
    orders = []
    for _ in range(pairs):
        order = rng.permutation(n_concepts)
        orders += [order, order[::-1]]
    return orders


_RIVALS = ("\0leader", "\0runner-up")  # names that no class has


def _exact_log_odds(
    case: Case, post: Posterior, added: Array, leader: int, runner_up: int
) -> Array:
    """[S] the log-odds with the evidence of only the concepts in each row of `added` [S, G]."""
    solver = case.model.solver
    schema = post.joint.schema
    if schema.conditions:  # for these two classes alone, and less any condition on the class
        schema = with_kinds(schema.concepts, _RIVALS, like=schema)
    assert solver.prior is not None
    rivals = [leader, runner_up]
    e_class, e_concept = solver.image_energies(case.features[None])
    e_class = np.repeat(e_class[:, rivals], len(added), 0)
    joint = solver.prior.only(rivals).joint(schema, e_class, e_concept * added[:, schema.owner])
    log_p = joint.log_prob(np.where(added, post.answered, UNKNOWN))
    return log_p[:, 0] - log_p[:, 1]


def _gradient_log_odds(
    case: Case, post: Posterior, added: Array, leader: int, runner_up: int
) -> Array:
    """Where no exact sum exists: the log-odds given the shown values, the rest mixed evenly."""
    solver = case.model.solver
    schema = case.model.schema
    even = 1 / schema.sizes[schema.owner]
    added = added & (post.shown != UNKNOWN)
    shown = np.where(added[:, schema.owner], schema.one_hot(post.shown), even)
    with solver.in_torch():
        concepts = solver.tensor(shown)
        one_hot_class = solver.tensor(np.eye(len(schema.classes)))
        energy = solver.energies.relaxed(solver.tensor(case.features).expand(len(added), -1))
        of_leader = energy(concepts, one_hot_class[[leader] * len(added)])
        of_runner_up = energy(concepts, one_hot_class[[runner_up] * len(added)])
        return (of_runner_up - of_leader).cpu().double().numpy()


@dataclass(frozen=True)
class Flip:
    """Answers that, added to the present ones, make another class the one that is shown."""

    changes: dict[str, str]
    new_class: str
    fewest: bool  # every smaller set was tried


# Values to answer, as places among the K. No two belong to one concept.
_Changes = frozenset[int]


def fewest_changes(case: Case, post: Posterior) -> Flip | None:
    """A search by number of changes: exhaustive while that is cheap, then from the best so far."""
    joint, schema, leader = post.joint, post.joint.schema, post.shown_class
    if not (schema.has_classes and schema.concepts):
        return None
    options = np.flatnonzero(~schema.one_hot(post.shown) & ~schema.is_outcome[schema.owner])
    budget = _CANDIDATES
    trying_all = True  # of the sets of the present size
    if isinstance(joint, Factorised):  # try the least unlikely values only
        budget = _GRADIENT_CANDIDATES
        trying_all = False
        options = options[np.argsort(-post.belief.concepts[0, options])[:budget]]
    tried_all_smaller = True
    kept: list[_Changes] = [frozenset()]
    for _ in range(_MAX_CHANGES):
        candidates = _one_more_change(schema, kept, options.tolist())
        if not candidates:
            break
        wanted = _with_changes(schema, post.answered, candidates)
        answers = schema.possible(wanted, UNKNOWN)  # a change may switch earlier answers off
        log_p = _class_log_probs(joint, answers)
        lead = log_p[:, leader] - np.delete(log_p, leader, axis=1).max(1)
        classes = schema.best_class(np.exp(log_p - logsumexp(log_p)[:, None]))
        is_possible = ((answers == wanted) | (wanted == post.answered)).all(1)
        flips, lead = (classes != leader) & is_possible, np.where(is_possible, lead, np.inf)
        if flips.any():
            best = np.where(flips, log_p.max(1), -np.inf).argmax()  # the most plausible
            changed = np.where(answers[best] != post.answered, answers[best], UNKNOWN)
            new_class = schema.classes[classes[best]]
            return Flip(schema.decode(changed), new_class, fewest=tried_all_smaller)
        closest = np.argsort(lead)[: max(1, budget // len(options))]
        kept = [candidates[i] for i in closest]
        tried_all_smaller = trying_all
        trying_all = trying_all and len(kept) == len(candidates)
    return None


def _one_more_change(
    schema: Schema, sets: Sequence[_Changes], options: Sequence[int]
) -> list[_Changes]:
    """Each set with each option for a concept that it leaves alone, without repeats."""
    owner = schema.owner.tolist()
    larger = []
    for changes in sets:
        changed_concepts = {owner[k] for k in changes}
        larger += [changes | {k} for k in options if owner[k] not in changed_concepts]
    return list(dict.fromkeys(larger))


def _with_changes(schema: Schema, answered: Array, sets: Sequence[_Changes]) -> Array:
    """[S, G] the answers [G] after each of S sets of one size."""
    places = np.array([sorted(changes) for changes in sets])
    concepts = schema.owner[places]
    answers = np.tile(answered, (len(sets), 1))
    np.put_along_axis(answers, concepts, places - schema.starts[concepts], axis=1)
    return answers


def _class_log_probs(joint: Joint, answers: Array) -> Array:
    """[S, Y] for each row of answers [S, G]."""
    if isinstance(joint, Factorised):  # only a new descent lets the answers move the class
        return np.log(joint.given(answers).classes + 1e-30)
    return joint.log_prob(answers)
