"""From a model's list of `a`, `a:b`, `a*b` and globs to its terms."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from pipeline.errors import InputError, SpecPath, did_you_mean
from pipeline.spec.base import name_key
from pipeline.spec.globs import matching

Term = tuple[str, ...]
"""The predictors that a term multiplies."""

MAX_ORDER = 6


def term_name(term: Term) -> str:
    return ":".join(term)


def contains(higher: Term, lower: Term) -> bool:
    return len(higher) > len(lower) and set(lower) < set(higher)


def resolve(name: str, predictors: Collection[str], place: SpecPath) -> str:
    """A predictor's name as the study spells it."""
    if name in predictors:
        return name
    for predictor in predictors:
        if name_key(predictor) == name_key(name):
            return predictor
    cause = f"{name.strip()!r} is not a predictor, or a reduction step has used it up."
    raise InputError.at(place, cause, did_you_mean(name, predictors))


def expand_terms(entries: Sequence[str], predictors: Collection[str], place: SpecPath) -> tuple[Term, ...]:
    """Each term once, in the order written."""
    terms: dict[frozenset[str], Term] = {}
    places: dict[Term, SpecPath] = {}
    for index, entry in enumerate(entries):
        for term in entry_terms(entry, predictors, (*place, index)):
            places.setdefault(terms.setdefault(frozenset(term), term), (*place, index))
    for term, at in places.items():
        for lower in combinations(term, len(term) - 1):
            if lower and frozenset(lower) not in terms:
                cause = f"The interaction {term_name(term)} needs {term_name(lower)} in the model too."
                raise InputError.at(at, cause, f"Add it, or write {'*'.join(term)}.")
    return tuple(terms.values())


def is_pattern(entry: str) -> bool:
    """Whether a star is a glob's. One between two names makes an interaction."""
    return entry.startswith("*") or entry.endswith("*")


def entry_terms(entry: str, predictors: Collection[str], place: SpecPath) -> Iterator[Term]:
    key = name_key(entry)
    if any(key == name_key(name) for name in predictors):
        yield (resolve(entry, predictors, place),)
    elif is_pattern(key):
        matches = matching(entry, predictors)
        if not matches and key != "*":
            raise InputError.at(place, f"No predictor matches {entry!r}.", "Correct the pattern.")
        yield from ((name,) for name in matches)
    else:
        factors = [[resolve(name, predictors, place) for name in part.split(":")] for part in entry.split("*")]
        names = [name for factor in factors for name in factor]
        if len(set(names)) < len(names):
            raise InputError.at(place, f"{entry!r} names a predictor twice.", "For a power, use `degree`.")
        if len(names) > MAX_ORDER:
            raise InputError.at(place, f"An interaction is limited to {MAX_ORDER} predictors.", "Use fewer.")
        for order in range(1, len(factors) + 1):
            yield from (tuple(name for factor in some for name in factor) for some in combinations(factors, order))
