"""The names that readers see, in place of the columns'."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from pipeline.data.predictors import Predictors
from pipeline.data.transforms import TRANSFORMS
from pipeline.design.periods import Period
from pipeline.design.terms import Term, term_name
from pipeline.effects.contrasts import Effect
from pipeline.effects.exposure import ExposureEffect
from pipeline.effects.rows import Contrast
from pipeline.effects.settings import Value
from pipeline.models.families import FAMILIES
from pipeline.phrases import parts, the_model, with_rows
from pipeline.prediction.bands import RATIO
from pipeline.report.conditions import Conditions, KnownColumn
from pipeline.report.numbers import capitalize_first, count, series
from pipeline.report.precision import contrast_ends, data_decimals, exact, measured
from pipeline.responses import kind_for, metric_phrase, metric_title
from pipeline.responses.axes import RESPONSE
from pipeline.responses.metric_names import METRICS, split_horizon
from pipeline.responses.parts import time_label
from pipeline.spec.base import name_key
from pipeline.spec.globs import matches
from pipeline.spec.levels import level_map
from pipeline.spec.response import ResponseSpec
from pipeline.study.execute import Run

if TYPE_CHECKING:
    from pipeline.study.outline import Outline

_METRICS = {
    "lr_chi2": "Likelihood ratio χ²",
    "aic": "AIC",
    "bic": "BIC",
    "adj_r2": "Adjusted R²",
    "pred_r2": "Predicted R²",
    "sigma": "Residual SD",
    "shrinkage": "Shrinkage estimate",
}
_UNITS_OF_TIME = ("minutes", "hours", "days", "weeks", "months", "years")
_SAYS_LITTLE = re.compile(r"[^a-z]*|.?|yes|no|none|true|false|low|high|present|absent", re.IGNORECASE)


def level_in_prose(level: str) -> str:
    """In quotation marks, unless it is one word."""
    return level if level.isalnum() else f"“{level}”"


class Labels:
    def __init__(self, run: Run, outline: "Outline | None" = None) -> None:
        """With an `outline`, no data are read."""
        added = {name: form for variant in run.spec.sensitivity.values() for name, form in variant.predictors.items()}
        columns: list[Predictors] = []
        if outline:
            forms = {**added, **run.spec.subgroup_forms, **outline.predictors.forms}
            designs, from_file = list((outline.designs or {}).values()), {}
        else:
            data = run.steps.plan.data
            columns = [run.value(data.predictors), *([run.value(data.subgroups).columns] if data.subgroups else [])]
            forms = added | {name: form for some in columns for name, form in some.forms.items()}
            designs = [*map(run.value, run.steps.plan.design.designs.values())]
            from_file = {name_key(name): label for name, label in run.value(data.tables.study).labels.items()}
        shapes = [
            *forms.items(),
            *(entry for model in run.spec.models.values() for entry in model.override.items()),
            *(entry for variant in run.spec.sensitivity.values() for entry in variant.predictors.items()),
        ]
        self._curves = [name for name, form in shapes if form.curved]
        self._stated_ends = {ends for _, form in shapes for ends in form.contrasts}
        self._frames = [some.frame for some in columns]
        self._decimals: dict[str, int | None] = {}
        self._terms = {term_name(term): term for design in designs for term in design.terms if len(term) > 1}
        self._response = run.spec.response
        self._kind = kind_for(self._response, run.spec.family(run.spec.primary_model))
        self._metrics = dict(_METRICS)
        for name in run.spec.models:
            self._metrics |= FAMILIES[run.spec.family(name)].nuisance_titles
        self._labels = {name: form.label or from_file.get(name_key(name), name) for name, form in forms.items()}
        self._units = {name: form.unit for name, form in forms.items()}
        self._conditions = Conditions(
            {name: KnownColumn(self._labels[name], form.unit, level_map(form.levels)) for name, form in forms.items()}
        )
        self._secondary = {name: response.label or name for name, response in run.spec.secondary.items()}
        self.response = self._response.label or from_file.get(name_key(self._response.column), self._response.column)
        self.names_models = list(run.spec.models) != ["full"]
        self.row, self.rows = run.spec.report.rows
        self.rows_title = capitalize_first(self.rows)

    def count(self, number: int, kind: str = "") -> str:
        """Of the units of analysis, as in "1 patient" or, with a `kind`, "1,204 eligible patients"."""
        return count(number, f"{kind} {self.row}".lstrip(), f"{kind} {self.rows}".lstrip())

    def model(self, name: str) -> str:
        """As in "the lasso model" or "Model 3". A study that names no model has just "the model"."""
        return the_model(name) if self.names_models else "the model"

    def models(self, names: Iterable[str]) -> list[str]:
        return list(map(self.model, names))

    def model_title(self, name: str) -> str:
        """For a heading, or the start of a sentence."""
        return the_model(name, start=True) if self.names_models else "The model"

    @property
    def modelled(self) -> str:
        """The response, with the codes of its event or the order of its levels."""
        coding = self._kind.coding(self._response)
        return f"{self.response} ({coding})" if coding else self.response

    def predictors_in(self, term: str) -> Term:
        """Those that a term of one of the study's models multiplies."""
        return self._terms.get(term, (term,))

    def name(self, term: str) -> str:
        """Of a predictor or an interaction."""
        return " × ".join(self._labels.get(predictor, predictor) for predictor in self.predictors_in(term))

    def condition(self, text: str) -> str | None:
        """As in "Age ≥ 18 years". None if only its expression can say it."""
        return self._conditions.in_words(text)

    def variant_response(self, response: ResponseSpec) -> str:
        """The study's name for its response holds only for the same column and event."""
        same = response.column == self._response.column and not response.has_another_event(self._response)
        return response.label or (self.response if same else response.column)

    def secondary(self, name: str) -> str:
        return self._secondary.get(name, name)

    def worded(self, marked: str) -> list[tuple[str, bool]]:
        """The stretches of a text that has the marks of `phrases`, and whether each is a key of the spec."""

        def words(kind: str, text: str) -> str:
            if kind == "row":
                return self.row if text == "row" else self.rows
            named = {"term": self._labelled, "model": self.model, "Model": self.model_title, "outcome": self.secondary}
            return named.get(kind, str)(text)

        return [(words(kind, text), kind == "key") for kind, text in parts(marked)]

    def phrase(self, text: str) -> str:
        """A fixed phrase of the results, such as "rows in the smaller outcome category", with the noun for a row."""
        return "".join(words for words, _ in self.worded(with_rows(text)))

    def _labelled(self, name: str) -> str:
        """Of a term, or of a coefficient or contrast, as in `log(dose)` or `age given sex=male`."""
        if name in self._labels or name in self._terms:
            return self.name(name)
        return self._predictor_in_name.sub(lambda match: self._labels.get(match[0], match[0]), name)

    @cached_property
    def _predictor_in_name(self) -> re.Pattern[str]:
        names = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        return re.compile(rf"(?:^|(?<=[:|(])|(?<= given )|(?<=, ))(?:{names})(?=$|[=:'^)]| from | given )")

    def with_unit(self, predictor: str) -> str:
        unit = self._units.get(predictor)
        return f"{self.name(predictor)} ({unit})" if unit else self.name(predictor)

    def response_part(self, part: str) -> str:
        """Of `y`, `entry`, `time` or `person_time`."""
        name = {"entry": "Entry", "time": "Follow-up", "person_time": "Time at risk"}.get(
            part, capitalize_first(self.response) if self._response.label else self.response
        )
        has_unit = self._response.unit and part in (self._kind.column_with_unit, "entry")
        return f"{name} ({self._response.unit})" if has_unit else name

    def contrast(self, effect: Effect | Contrast) -> str:
        """As in "Age: 62 vs 41 years, where Sex is male"."""
        return self._change(effect) + self._where(effect)

    def comparison(self, effect: Effect | Contrast, *, named: bool = False) -> str:
        """What follows an estimate in a sentence, as in "for male vs female", "for Age 62 vs 41 years".

        The predictor is left out, unless it is to be `named`, where its levels say what it is.
        """
        name, start, end = self.name(effect.predictor), effect.start, effect.end
        if isinstance(start, str) and isinstance(end, str):
            named = named or any(map(_SAYS_LITTLE.fullmatch, (start, end)))
            words = ["for", *[name] * named, level_in_prose(end), "vs", level_in_prose(start)]
        elif effect.per:
            step, comma, origin = self._step(effect).partition(", from ")
            words = [step, "of", name, *(["from", origin] if comma else [])]
        else:
            words = ["for", name, self._step(effect)]
        if effect.period:
            words.append(f"in follow-up {self.period(effect.period)}")
        if effect.given:
            words.append(f"where {self.held(effect.given, 'was')}")
        if isinstance(effect, Effect) and effect.equation:
            words.append(f"(outcome: {effect.equation})")
        return " ".join(words)

    def slope(self, effect: Effect, transform: str | None) -> str:
        """Of an effect that `per_unit` gave, as in "Dose: per 1 on the log scale"."""
        if not effect.per:
            return self.contrast(effect)
        step = (
            f"per 1 on the {TRANSFORMS[transform].scale} scale"
            if transform
            else self._per(effect.predictor, effect.per)
        )
        return self._change(effect, step) + self._where(effect)

    def _where(self, effect: Effect | Contrast) -> str:
        return f", where {self.held(effect.given)}" if effect.given else ""

    def _per(self, predictor: str, step: float) -> str:
        unit = self._units.get(predictor)
        if step == 1 and unit in _UNITS_OF_TIME:
            return f"per {unit[:-1]}"
        if step == 1:
            return f"per unit ({unit})" if unit else "per unit"
        return f"per {exact(step)} {unit or 'units'}"

    def exposure_contrast(self, row: ExposureEffect) -> str:
        """As in "Dose: 20 vs 10 mg, where Sex is male, with Age held at 50 years"."""
        if row.modifier is None or row.at is None:
            return self.contrast(row.adjusted)
        text = f"{self._change(row.adjusted)}, where {self.held({row.modifier: row.at})}"
        return f"{text}, with {self.held(row.other_modifiers, 'held at')}" if row.other_modifiers else text

    def crude(self, row: ExposureEffect) -> str:
        """The words before a crude effect, which name any modifier that only the adjusted effect holds."""
        ignored = [self.name(name) for name in row.other_modifiers]
        return f"crude, ignoring {series(ignored)}," if ignored else "crude"

    def held(self, values: Mapping[str, Value], verb: str = "is") -> str:
        """As in "Sex is male and Age is 50 years"."""
        return series([f"{self.name(name)} {verb} {self.quantity(name, at)}" for name, at in values.items()])

    def quantity(self, predictor: str, at: Value) -> str:
        """A level, or a number with its unit."""
        return at if isinstance(at, str) else self._in_units(predictor, self.number(predictor, at))

    def number(self, predictor: str, at: float) -> str:
        return measured(at, self._decimals_of(predictor))

    def _in_units(self, predictor: str, number: str) -> str:
        return f"{number} {unit}" if (unit := self._units.get(predictor)) else number

    def _decimals_of(self, predictor: str) -> int | None:
        """None for a score, or for a number that only a variant has."""
        if predictor not in self._decimals:
            values = next((frame[predictor] for frame in self._frames if predictor in frame), None)
            if values is None or values.dtype != float:
                return None
            self._decimals[predictor] = data_decimals(values.to_numpy())
        return self._decimals[predictor]

    def _step(self, effect: Effect | Contrast) -> str:
        """As in "male vs female", "62 vs 41 years" or "per 10 years"."""
        predictor, start, end = effect.predictor, effect.start, effect.end
        if isinstance(start, str) or isinstance(end, str):
            return f"{end} vs {start}"
        if effect.per:
            step = self._per(predictor, effect.per)
            # One label may stand for several models and variants, so a curve in any of them counts.
            key = name_key(predictor)
            curved = any(name_key(name) == key or matches(name, predictor) for name in self._curves)
            return f"{step}, from {self.number(predictor, start)}" if curved else step
        if (start, end) in self._stated_ends:
            first, second = exact(start), exact(end)
        else:
            first, second = contrast_ends(start, end, self._decimals_of(predictor))
        return f"{second} vs {self._in_units(predictor, first)}"

    def _change(self, effect: Effect | Contrast, step: str | None = None) -> str:
        text = f"{self.name(effect.predictor)}: {step or self._step(effect)}"
        text += f", {self.period(effect.period)}" if effect.period else ""
        return f"{text} [{effect.equation}]" if isinstance(effect, Effect) and effect.equation else text

    def metric(self, key: str, response: ResponseSpec | None = None, family: str | None = None) -> str:
        """`response` is a variant's, and `family` a model's, where they may not be the study's."""
        name, horizon = split_horizon(key)
        title = metric_title(name, response or self._response, family) if name in METRICS else self._metrics[name]
        return capitalize_first(title) + (f" at {self.time(horizon)}" if horizon else "")

    def metric_phrase(self, name: str) -> str:
        """As in "the Brier score" or "Uno's C"."""
        return metric_phrase(name, self._response)

    def period(self, period: Period) -> str:
        """As in "up to 540 days", "from 540 to 1080 days" or "after 1080 days"."""
        if period.end is None:
            return f"after {self.time(f'{period.start:.15g}')}"
        if period.start is None:
            return f"up to {self.time(f'{period.end:.15g}')}"
        return f"from {self.time(f'{period.start:.15g} to {period.end:.15g}')}"

    def time(self, horizon: str) -> str:
        return time_label(horizon, self._response)

    def axis(self, label: str) -> str:
        """Of a `ResponseAxis`."""
        return label.replace(RESPONSE, self.response)

    def target(self, key: str) -> str:
        """As `prediction`, within a sentence."""
        title = self.prediction(key)
        return title[:1].lower() + title[1:]

    def prediction(self, key: str) -> str:
        """Of one of a family's predictions or targets, for an axis."""
        if key.startswith(RATIO):
            return key
        return self._kind.prediction_label(self._response, self.response, key)
