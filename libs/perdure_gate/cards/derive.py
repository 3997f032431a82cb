"""Cards that are made while an agent runs: derived from another agent's, or granted by an admin."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from perdure_contracts.manifest import Bound, Card
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards.decision import Held
from perdure_gate.cards.denials import in_words
from perdure_gate.cards.grants import Grant, Place, Request, lists_of, parse_grant
from perdure_gate.cards.hosts import endpoint
from perdure_gate.cards.paths import in_system_folder
from perdure_gate.cards.patterns import Sample, TooIntricate
from perdure_gate.cards.wallet import Wallet
from perdure_gate.quoting import quoted

# A request's resource and owner, from the segments that follow its class and its verb.
_TARGETS: dict[str, Callable[[list[str]], tuple[str, str]]] = {
    "filesystem": lambda names: ("/" + "/".join(names), ""),
    "network": lambda names: (endpoint(".".join(reversed(names[1:])), names[0] or None), ""),
    "env": lambda names: (names[0], ""),
    "secret": lambda names: (names[0], ""),
    "tool": lambda names: ("*", names[0]),
    "agent": lambda names: (names[2], "/".join(names[:2])),
}

_Survey = list[tuple[Sample, list[Held]]]


def derive(wallet: Wallet, grants: Sequence[str]) -> tuple[Card, frozenset[int]]:
    """A card for another agent of the app, and the positions of the cards that it draws on.

    It allows `grants`, less whatever the holder's negatives take away. Those all go into its lower
    bound, because an upper bound would also bind the cards that the recipient already has.
    """
    if not grants:
        raise Refusal(Code.INVALID, "A card with no grants allows nothing. Name at least one.")
    parsed = [_checked(text, wallet.app) for text in grants]
    parents = frozenset(_parent(wallet, grant) for grant in parsed)
    negatives = itertools.chain(
        *(wallet.cards[parent].lower_bound.negative for parent in sorted(parents)),
        *(card.upper_bound.negative for card in wallet.cards),
    )
    bound = Bound(positive=_once(grant.text for grant in parsed), negative=_once(negatives))
    return Card.model_validate({"lowerBound": bound}), parents


def check_card(card: Card) -> None:
    """Refuse a card with a grant that could never match, whatever the app that holds it."""
    for _, texts in lists_of(card):
        for text in texts:
            _checked(text, "app")


def _checked(text: str, app: str) -> Grant:
    try:
        grant = parse_grant(text, app)
    except Refusal as refusal:
        fault: str | None = refusal.detail
    else:
        is_path = grant.kind == "filesystem" and grant.target
        if not (fault := in_system_folder(grant.target[0]) if is_path else None):
            return grant
    raise Refusal(Code.INVALID, f"The grant {quoted(text)} can never match. {fault}")


def _parent(wallet: Wallet, grant: Grant) -> int:
    """The card that covers all of `grant`. One that takes nothing back is preferred."""
    survey = _survey(wallet, grant)
    capped = {index for index, card in enumerate(wallet.cards) if card.upper_bound.positive}
    if outside := [s for s, held in survey if not capped <= _cards(held, Place.UPPER_POSITIVE)]:
        example = _example(wallet, outside)
        raise _forbidden(grant, f"the holder's upper bound does not let it {example}")
    granting = [_cards(held, Place.LOWER_POSITIVE) for _, held in survey]
    if lacking := [s for (s, _), cards in zip(survey, granting, strict=True) if not cards]:
        raise _forbidden(grant, f"the holder itself may not {_example(wallet, lacking)}")
    if not (covering := set.intersection(*granting)):
        raise _forbidden(grant, "no one of the holder's cards covers all of it")
    narrowed = set().union(*(_cards(held, Place.LOWER_NEGATIVE) for _, held in survey))
    return min(covering - narrowed or covering)


def _survey(wallet: Wallet, grant: Grant) -> _Survey:
    # Verb by verb, since a grant for each of a class's verbs is as good as one for `*`.
    patterns = [(grant.kind, verb, *grant.target) for verb in grant.verbs]
    try:
        return [each for pattern in patterns for each in wallet.survey(pattern)]
    except TooIntricate:
        raise _forbidden(grant, "the holder's cards are too intricate to compare it with") from None


def _cards(covering: list[Held], place: Place) -> set[int]:
    return {held.card for held in covering if held.place is place}


def _example(wallet: Wallet, samples: list[Sample]) -> str:
    written = " ".join(t for card in wallet.cards for _, texts in lists_of(card) for t in texts)
    names = (f"other{number or ''}" for number in itertools.count())
    unused = next(name for name in names if name not in written.lower())
    requests = []
    for sample in samples:
        kind, verb, *target = (unused if each is None else each for each in sample)
        if kind == "network":
            # A sample may stop short of a host, and a request may leave out its port.
            target = [sample[2] or "", *(target[1:] or [unused])]
        requests.append(Request(kind, verb, *_TARGETS[kind](target)))
    return in_words(next((each for each in requests if each.segments()), requests[0]))


def _forbidden(grant: Grant, reason: str) -> Refusal:
    return Refusal(
        Code.FORBIDDEN,
        f"The grant {quoted(grant.text)} cannot be passed on: {reason}.\n"
        "A derived card can only be narrower. Name less, or split it into narrower grants.",
    )


def _once(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
