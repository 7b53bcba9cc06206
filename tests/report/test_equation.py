import re

import numpy as np
import pandas as pd
import pytest

from tests.report.pages import pages, reported
from tests.support import RESPONSES, simulate

LINEAR = {"predictors": {"b": {"range": [-1e7, 10]}}}


def test_many_intercepts_crowd_out_no_slope_and_none_is_dropped_in_silence():
    report = reported(simulate(301), {"column": "y", "type": "ordinal"}, **LINEAR)
    page, _ = pages(report.files)
    assert [row[0] for row in page.table("Term", "Coefficient")] == ["b"]
    assert len(page.table("Category", "Intercept")) == 300
    assert page.table("Coefficient", "Estimate (95% CI)")[0][0] == "b"
    assert "Only the first 300 of its 301 rows are shown" in page.text


def test_intercepts_that_only_the_model_file_has_are_counted():
    page, _ = pages(reported(simulate(320), {"column": "y", "type": "ordinal"}, **LINEAR).files)
    assert "Another 316 are only in the model file" in page.text


@pytest.mark.parametrize("extreme", [-2000, -999_999])
def test_the_baseline_survival_keeps_its_digits_beside_an_extreme_value(extreme):
    table = simulate(120)
    report = reported(pd.concat([table, table.head(1).assign(b=extreme, time=0.5, status=1)]), "survival", **LINEAR)
    page, _ = pages(report.files)
    ((_, slope, _),) = page.table("Term", "Coefficient")
    centre, survival = float(re.search(r"Here c is (\S+) and", page.text)[1]), float(page.table("Stratum")[-1][2])
    risks = 1 - survival ** np.exp(float(slope) * table.b - centre)
    assert risks.to_numpy() == pytest.approx(report.model().predict(table)["risk_50"].to_numpy(), rel=1e-7)


def test_several_codes_of_censoring_bring_a_caution_on_competing_events():
    table = simulate(120)
    coded = table.assign(status=np.where(table.status == 1, "died", np.where(table.c > 0, "alive", "transplant")))
    response = RESPONSES["survival"] | {"event": "died", "censored": ["alive", "transplant"]}
    doubtful, plain = reported(coded, response, **LINEAR), reported(table, "survival", **LINEAR)
    for report, raised in (doubtful, True), (plain, False):
        assert any("competing event" in caution["text"] for caution in report.results["cautions"]) == raised


def test_a_baseline_survival_is_not_headed_as_a_risk():
    page, _ = pages(reported(simulate(120), RESPONSES["survival"] | {"unit": "days"}, **LINEAR).files)
    assert [horizon for _, horizon, _ in page.table("Stratum")] == ["20 days", "50 days"]
