"""Multiple imputation with the response, of the whole table or of one resample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from pipeline.models.arrays import Floats, Ints
from pipeline.models.outcome import Outcome
from pipeline.models.sample import Sample, random_stream
from pipeline.parallel.workers import parallel_map
from pipeline.responses import kind_of
from pipeline.steps.imputation.chain import Chain, Draw
from pipeline.steps.imputation.imputer import Imputer
from pipeline.steps.imputation.scheme import Scheme


@dataclass(frozen=True)
class Imputations:
    rows: Ints
    """Those that were imputed: all, or the ones that a resample holds."""
    donors: list[dict[str, Ints]]
    """For each imputation and each incomplete predictor, the donor row of each missing value."""
    imputer: Imputer

    @classmethod
    def of(cls, scheme: Scheme, chain: Chain, draws: Sequence[Draw]) -> "Imputations":
        donors = [{name: draw.donors[name] for name in scheme.incomplete if name in draw.donors} for draw in draws]
        return cls(chain.rows, donors, scheme.imputer(draws))


def impute(scheme: Scheme, outcome: Outcome, count: int, *, seed: int) -> Imputations:
    """Of the whole table. Each imputation has a random stream of its own, so that workers can share them."""
    chain = _chain(scheme, outcome, outcome.all_rows_once[0])
    return Imputations.of(scheme, chain, parallel_map(_draw, (chain, seed), range(count)))


def _chain(scheme: Scheme, outcome: Outcome, counts: Floats) -> Chain:
    covariates = kind_of(outcome).imputation_covariates
    return scheme.chain(counts, lambda rows, weights: covariates(outcome.take(rows), weights))


def _draw(job: tuple[Chain, int], number: int) -> Draw:
    chain, seed = job
    return chain.draw(random_stream(seed, "impute", number))


@dataclass(frozen=True)
class ImputedData:
    """The predictors with their imputations. Every model shares those of the whole table."""

    scheme: Scheme
    imputations: Imputations
    per_resample: int

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """The completed predictors of each imputation."""
        return [self.scheme.completed(donors, self.imputations.rows) for donors in self.imputations.donors]

    def without_response(self) -> pd.DataFrame:
        """All rows as `predict` would impute them."""
        return self.imputations.imputer.fill(self.scheme.predictor_table)

    def against(self, outcome: Outcome, sample: Sample) -> "ImputedData":
        """The whole table, imputed again with another response, and as many times."""
        return self._again(self.scheme, sample, outcome, len(self.imputations.donors))

    def resampled(self, scheme: Scheme, sample: Sample, outcome: Outcome) -> "ImputedData":
        """Imputed again, from the rows of one resample or fold alone."""
        return self._again(scheme, sample, outcome, self.per_resample)

    def _again(self, scheme: Scheme, sample: Sample, outcome: Outcome, count: int) -> "ImputedData":
        chain, random = _chain(scheme, outcome, sample.counts[0]), sample.random("impute")
        draws = [chain.draw(random) for _ in range(count)]
        return replace(self, scheme=scheme, imputations=Imputations.of(scheme, chain, draws))
