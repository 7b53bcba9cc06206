"""What the imputation models hold, and the completed tables that they give."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors, frame_of
from pipeline.design.matrix import Design
from pipeline.design.terms import Term
from pipeline.errors import InputError, Mistakes
from pipeline.models.arrays import Floats, Ints
from pipeline.spec.base import name_key
from pipeline.spec.predictors import Form
from pipeline.steps.imputation.chain import RESPONSE, Chain, Draw, Product
from pipeline.steps.imputation.imputer import Imputer
from pipeline.steps.imputation.variables import Encoded

MAX_COLUMNS = 3_000
MAX_AUXILIARY_LEVELS = 50
_ROWS_PER_EXTRA_COLUMN = 15
_MAX_EXTRA_COLUMNS = 60

ResponseCovariates = Callable[[Ints, Floats], list[Floats]]
"""From some rows and their counts to the columns that stand for the response in those rows."""


@dataclass(frozen=True)
class Scheme:
    """The variables and products in the imputation models. It is made without the response, which only `chain` gets."""

    table: Encoded
    """The predictors, then the auxiliary columns."""
    predictors: tuple[str, ...]
    forms: Mapping[str, Form]
    interactions: tuple[Term, ...] = ()

    @classmethod
    def of(cls, predictors: Predictors, auxiliary: pd.DataFrame) -> "Scheme":
        _require_usable(predictors.frame, auxiliary)
        table = Encoded.fit(pd.concat([predictors.frame, auxiliary], axis=1), predictors.forms)
        return cls(table, tuple(predictors.frame.columns), predictors.forms)._within_limit()

    def for_models(self, designs: Iterable[Design]) -> "Scheme":
        """With the models' interactions, and each predictor's most flexible form."""
        forms, terms = dict(self.forms), []
        widths = {variable.name: variable.encoding.df for variable in self.table.variables}
        for design in designs:
            terms += [term for term in design.terms if len(term) > 1]
            for name, used in design.encodings.items():
                if name in forms and not used.levels and used.df > widths[name]:
                    shape = {"knots": used.knots} if used.knots else {"degree": used.degree}
                    forms[name], widths[name] = Form.model_validate(shape | {"transform": used.transform}), used.df
        table = self.table if forms == self.forms else Encoded.fit(self.table.frame, forms)
        return Scheme(table, self.predictors, forms, tuple(terms))._within_limit()

    def fitted_on(self, rows: Ints) -> "Scheme":
        """With its knots, scales and ranges from these rows alone."""
        return replace(self, table=Encoded.fit(self.table.frame, self.forms, rows))

    @cached_property
    def incomplete(self) -> tuple[str, ...]:
        """The predictors that have missing values."""
        return tuple(name for name, missing in zip(self.predictors, self.table.missing, strict=False) if missing.any())

    def unobserved(self, counts: Floats) -> list[str]:
        """The columns of which these rows hold no value."""
        observed = ~self.table.missing @ counts
        return [variable.name for variable, count in zip(self.table.variables, observed, strict=True) if not count]

    def chain(self, counts: Floats, covariates: ResponseCovariates | None) -> Chain:
        """On the rows that have a count. No other row's response is read."""
        rows = np.flatnonzero(counts)
        if covariates is None:
            return Chain(self.table, rows, counts[rows], np.empty((len(rows), 0)))
        response = _standardised(covariates(rows, counts[rows]), counts[rows])
        return Chain(self.table, rows, counts[rows], response, self._products, self._interacting)

    def imputer(self, draws: Sequence[Draw]) -> Imputer:
        return Imputer.fit(self.predictor_table, np.mean([draw.moments for draw in draws], axis=0))

    @property
    def auxiliary(self) -> list[str]:
        return list(self.table.frame.columns[len(self.predictors) :])

    @cached_property
    def predictor_table(self) -> Encoded:
        if not self.auxiliary:
            return self.table
        return Encoded(self.table.frame[list(self.predictors)], self.table.variables[: len(self.predictors)])

    def completed(self, donors: Mapping[str, Ints], rows: Ints | None = None) -> pd.DataFrame:
        """The predictors with the donors' values imputed in the given rows, or in all.

        Any other row gets a placeholder, since a fit needs a number even where its count is zero.
        """
        frame, columns = self.table.frame, {}
        for name, missing in zip(self.predictors, self.table.missing, strict=False):
            columns[name] = frame[name].array
            if missing.any():
                source = np.where(missing, missing.argmin(), np.arange(len(frame)))
                source[missing if rows is None else rows[missing[rows]]] = donors.get(name, ())
                columns[name] = columns[name].take(source)
        return frame_of(columns, len(frame))

    @cached_property
    def _interacting(self) -> list[Product]:
        """The interactions among predictors as they come, rather than with a reduction's scores."""
        numbers = {name: number for number, name in enumerate(self.predictors)}
        return [tuple(map(numbers.__getitem__, term)) for term in self.interactions if set(term) <= set(numbers)]

    @cached_property
    def _products(self) -> list[Product]:
        """Each interaction, and what it implies for the regression of one of its parts.

        That part's whole regression varies with the other parts: its slope on the response always, and, as far
        as the rows allow, its other slopes and the curve along which they vary.
        """
        numbers = {name: number for number, name in enumerate(self.predictors)}
        required, optional = list(self._interacting), []
        for term in self.interactions:
            for part in term:
                rest = [numbers[name] for name in term if name != part and name in numbers]
                if rest and (part in self.incomplete or part not in numbers):
                    required.append((RESPONSE, *rest))
                    if len(rest) == 1 and not self.table.variables[rest[0]].encoding.levels:
                        optional += [(*first, *rest * power) for first in ((), (RESPONSE,)) for power in (2, 3)]
                    optional += [(number, *rest) for number in numbers.values() if number not in rest]
        products = dict.fromkeys(tuple(sorted(product)) for product in required)
        spare_columns = min(len(self.table.frame) // _ROWS_PER_EXTRA_COLUMN, _MAX_EXTRA_COLUMNS)
        for product in sorted((tuple(sorted(product)) for product in optional), key=self._width):
            if product not in products and self._width(product) <= spare_columns:
                products[product], spare_columns = None, spare_columns - self._width(product)
        return list(products)

    def _width(self, product: Product) -> int:
        return prod(self.table.variables[part].encoding.df for part in product if part != RESPONSE)

    def _within_limit(self) -> "Scheme":
        width = self.table.spans[-1].stop + sum(map(self._width, self._products))
        if width > MAX_COLUMNS:
            cause = f"The imputation models would have {width:,} columns, past the limit of {MAX_COLUMNS:,}."
            raise InputError.at(("missing",), cause, "Use fewer predictors or levels, or `missing: complete_case`.")
        return self


def impute_blindly(
    predictors: Predictors, scheme: Scheme | None, random: np.random.Generator, counts: Floats | None = None
) -> Predictors:
    """One imputation without the response, to which reduction is fitted. `counts` are those of a resample's rows."""
    if scheme is None or not scheme.incomplete:
        return predictors
    chain = scheme.chain(np.ones(len(predictors.frame)) if counts is None else counts, None)
    return Predictors(scheme.completed(chain.draw(random).donors, chain.rows), predictors.forms)


def _require_usable(predictors: pd.DataFrame, auxiliary: pd.DataFrame) -> None:
    mistakes, place = Mistakes(), ("missing", "auxiliary")
    taken = set(map(name_key, predictors.columns))
    for name in predictors.columns[predictors.isna().all()]:
        cause = f"{name!r} has no value in any analysed row, so there is nothing to impute it from."
        mistakes.add(("predictors", name), cause, "Remove the predictor, or check `data.na` and `data.where`.")
    for index, name in enumerate(auxiliary.columns):
        values = auxiliary[name]
        if name_key(name) in taken:
            mistakes.add((*place, index), f"{name!r} is a predictor, so it helps to impute already.", "Remove it here.")
        elif values.nunique() < 2:
            mistakes.add((*place, index), f"{name!r} is constant or empty in the analysed rows.", "Remove it.")
        elif isinstance(values.dtype, pd.CategoricalDtype) and values.nunique() > MAX_AUXILIARY_LEVELS:
            cause = f"{name!r} holds text with {values.nunique():,} levels, past the limit of {MAX_AUXILIARY_LEVELS}."
            mistakes.add((*place, index), cause, "If it holds numbers, list its other text under `data.na`.")
    mistakes.raise_any()


def _standardised(covariates: list[Floats], counts: Floats) -> Floats:
    """(n, r), without those that are constant."""
    columns = np.column_stack(covariates)
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    columns = columns - counts @ columns / counts.sum()
    return columns / np.sqrt(counts @ columns**2 / counts.sum())
