"""Where m/15 is too generous. These look at the predictors and the response's margin, never at the two together."""

from collections.abc import Iterator, Mapping
from math import prod

import numpy as np
import pandas as pd

from pipeline.design.matrix import Design
from pipeline.design.terms import term_name
from pipeline.errors import Caution, listing
from pipeline.models.outcome import Outcome
from pipeline.responses import kind_of

DOMINANT_SHARE = 0.95
FEW_CLUSTERS = 40
_SHOWN = 6


def plan_cautions(
    margin: Outcome, frame: pd.DataFrame, designs: Mapping[str, Design], clusters: int | None
) -> list[Caution]:
    used = list(dict.fromkeys(name for design in designs.values() for name in design.encodings))
    return [
        *_few_rows(margin),
        *_dominant_values(frame, used),
        *_empty_cells(frame, designs),
        *_clustered(len(margin), clusters),
    ]


def _few_rows(margin: Outcome) -> Iterator[Caution]:
    if needed := kind_of(margin).small_sample_caution(margin):
        text = f"There are only {len(margin)} rows. {needed}, even with no predictors"
        yield Caution("sample size", f"{text}, so the m/15 rule is too generous here.")


def _dominant_values(frame: pd.DataFrame, names: list[str]) -> Iterator[Caution]:
    # A number that holds most rows is the median, which finds the few candidates among thousands of columns at once.
    numbers = frame[names].select_dtypes("number")
    x = numbers.to_numpy(float)
    spread = set(numbers.columns[(x == np.nanmedian(x, axis=0)).sum(axis=0) < (~np.isnan(x)).sum(axis=0) / 2])
    found = []
    for name in (name for name in names if name not in spread):
        sizes = frame[name].value_counts()
        if sizes.max() >= DOMINANT_SHARE * sizes.sum():
            found.append(f"{name} ({_text(sizes.idxmax())} in {sizes.max():,} of {sizes.sum():,} rows)")
    if found:
        yield Caution(
            "rare values",
            f"One value holds {DOMINANT_SHARE:.0%} or more of the rows in {listing(found, _SHOWN)}. "
            "Such an effect rests on the few other rows, whatever m is.",
        )


def _empty_cells(frame: pd.DataFrame, designs: Mapping[str, Design]) -> Iterator[Caution]:
    for term in {frozenset(t): t for design in designs.values() for t in design.terms if len(t) > 1}.values():
        factors = [
            name for name in term if isinstance(frame[name].dtype, pd.CategoricalDtype) or frame[name].nunique() == 2
        ]
        if len(factors) < 2:
            continue
        levels, held = [frame[name].dropna().unique() for name in factors], frame[factors].dropna().drop_duplicates()
        if len(held) < prod(map(len, levels)):
            cells = pd.MultiIndex.from_product(levels).difference(pd.MultiIndex.from_frame(held), sort=False)
            empty = (" with ".join(f"{n} = {_text(v)}" for n, v in zip(factors, cell, strict=True)) for cell in cells)
            yield Caution(
                "empty cell",
                f"No row has {listing(empty, _SHOWN)}, so the interaction {term_name(term)} cannot be estimated "
                "there. Merge levels, or leave the interaction out.",
            )


def _clustered(rows: int, clusters: int | None) -> Iterator[Caution]:
    if clusters and clusters < rows:
        yield Caution(
            "clusters",
            f"The {rows:,} rows come from {clusters:,} clusters. The budget counts them as independent, "
            "and they hold less information than that.",
        )
    if clusters and clusters < FEW_CLUSTERS:
        yield Caution(
            "clusters",
            f"With {clusters} clusters, under about {FEW_CLUSTERS}, sandwich errors tend to be too small, "
            "so intervals are too narrow and p-values too low.",
        )


def _text(value: object) -> str:
    return value if isinstance(value, str) else f"{value:g}"
