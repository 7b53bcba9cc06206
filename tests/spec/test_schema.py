import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from pipeline.spec.load import load_mapping
from pipeline.spec.reference import reference
from pipeline.spec.schema import json_schema
from tests.support import ROOT, spec_of

SCHEMA = json_schema()
VALIDATOR = Draft202012Validator(SCHEMA)


def test_the_schema_is_sound_and_describes_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    for block in SCHEMA, *SCHEMA["$defs"].values():
        assert [key for key, about in block["properties"].items() if not about.get("description")] == []


def test_the_examples_pass():
    paths = sorted((ROOT / "specs").glob("*.yaml"))
    assert paths
    for path in paths:
        VALIDATOR.validate(json.loads(json.dumps(yaml.safe_load(path.read_text("utf-8")), default=str)))


@pytest.mark.parametrize(
    "keys",
    [
        {"data": {"path": "t.csv", "where": "a > 1", "na": 999, "ignore": "id", "delimiter": "tab", "sheet": 2024}},
        {"data": {"path": "t.csv", "na": ["", -9, "."], "thousands": " "}, "authors": "One", "missing": "impute"},
        {"predictors": {"a": {"levels": [1, 2.5, True, "x"]}, "b": {"knots": [1, 2, "1e3"]}, "c": "categorical"}},
        {"response": {"column": "s", "type": "survival", "time": "t", "event": True, "horizons": 5}},
        {"models": {"full": None, "m": {"terms": "a", "penalty": {"method": "ridge", "lambda": 0.1, "grouped": "no"}}}},
        {"validation": {"bootstrap": "r.csv", "folds": 5, "thresholds": 0.1, "external": {"e": "e.csv"}}},
        {"sensitivity": {"s": {"data": "u.csv", "missing": "complete_case"}}, "report": {"formats": "html"}},
        {"reduction": [{"method": "pca", "columns": "a", "components": "kaiser"}]},
    ],
)
def test_shorthands_pass_both_the_spec_and_the_schema(keys):
    load_mapping(spec_of(**keys), ROOT)
    VALIDATOR.validate(spec_of(**keys))


@pytest.mark.parametrize(
    "keys",
    [
        {"titel": "x"},
        {"predictors": {"a": "lineer"}},
        {"predictors": {"a": {"knot": 3}}},
        {"predictors": {"a": {"knots": 9}}},
        {"missing": "drop"},
        {"validation": "some"},
        {"response": {"column": "y"}},
        {"budget": {"rule": "many"}},
    ],
)
def test_mistakes_fail_the_schema(keys):
    assert not VALIDATOR.is_valid(spec_of(**keys))


def test_the_reference_is_current():
    written = (ROOT / "docs" / "spec.md").read_text("utf-8")
    assert written == reference(), "Run: python -m pipeline.spec.reference > docs/spec.md"
