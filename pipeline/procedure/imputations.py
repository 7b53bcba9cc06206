"""The imputations of the whole table, which every model shares, and those of each resample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.errors import InputError
from pipeline.models.arrays import Ints
from pipeline.models.outcome import Outcome
from pipeline.models.sample import Sample, random_stream
from pipeline.parallel.workers import parallel_map
from pipeline.responses import kind_of
from pipeline.steps.imputation.chain import Chain, Draw
from pipeline.steps.imputation.imputer import Imputer
from pipeline.steps.imputation.scheme import ResponseCovariates, Scheme

FEWEST = 10
# Every completed table's design matrix is held at once.
MAX_CELLS = 400_000_000


@dataclass(frozen=True)
class Imputations:
    donors: list[dict[str, Ints]]
    """For each imputation and each incomplete predictor, the row that gives each hole its value."""
    imputer: Imputer


def imputation_count(scheme: Scheme, asked: int | None) -> int:
    """By default the percentage of rows that lack a predictor. With none, the table is its own one completion."""
    incomplete = scheme.table.holes[: len(scheme.predictors)].sum(axis=0) > 0
    if not incomplete.any():
        return 1
    most = max(MAX_CELLS // (len(incomplete) * max(scheme.table.spans[-1].stop, 1)), FEWEST)
    if asked and asked > most:
        cause = f"{asked:,} imputations of this table would hold more than {MAX_CELLS:,} numbers."
        raise InputError.at(("missing", "imputations"), cause, f"Ask for {most:,} or fewer.")
    return asked or min(max(-(-100 * int(incomplete.sum()) // len(incomplete)), FEWEST), most)


def impute(scheme: Scheme, outcome: Outcome, count: int, *, seed: int) -> Imputations:
    draws = parallel_map(_draw, (scheme.chain(np.ones(len(outcome)), _covariates(outcome)), seed), range(count))
    return Imputations([{name: one.donors[name] for name in scheme.incomplete} for one in draws], scheme.imputer(draws))


def _covariates(outcome: Outcome) -> ResponseCovariates:
    return lambda rows, counts: kind_of(outcome).imputation_covariates(outcome.take(rows), counts)


def _draw(job: tuple[Chain, int], number: int) -> Draw:
    chain, seed = job
    return chain.draw(random_stream(seed, "impute", number))


@dataclass(frozen=True)
class Imputing:
    """What a procedure needs of imputation."""

    scheme: Scheme
    whole: Imputations
    per_resample: int

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        return list(map(self.scheme.completed, self.whole.donors))

    def fitted_on(self, sample: Sample) -> "Imputing":
        return replace(self, scheme=self.scheme.fitted_on(sample.row_numbers()))

    def anew(self, sample: Sample, outcome: Outcome) -> tuple[list[pd.DataFrame], pd.DataFrame]:
        """The tables to fit one resample to, and all rows as `predict` would impute them after that fit."""
        chain, random = self.scheme.chain(sample.counts[0], _covariates(outcome)), sample.random("impute")
        draws = [chain.draw(random) for _ in range(self.per_resample)]
        tables = [self.scheme.completed(draw.donors, chain.rows) for draw in draws]
        return tables, self.as_new(self.scheme.imputer(draws))

    def as_new(self, imputer: Imputer) -> pd.DataFrame:
        return imputer.fill(self.scheme.predictor_table)
