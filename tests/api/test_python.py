import json

import pytest

import pipeline
from tests.support import simulate, spec_of, write_study


def test_a_path_a_mapping_and_a_dataframe_give_the_same_results(tmp_path):
    frame = simulate().round(6)
    path, keys = write_study(tmp_path, frame), spec_of()
    del keys["data"]
    assert pipeline.run(path).results == pipeline.run(keys, frame).results == pipeline.run(str(path), frame).results


def test_the_tables_hold_the_numbers_of_the_results(tmp_path):
    report = pipeline.run(spec_of(validation={"bootstrap": 10, "repeats": 1}), simulate())
    report.write(tmp_path)
    saved = json.loads((tmp_path / "results.json").read_text())["models"]["full"]
    assert report.coefficients().loc["a'"].to_dict() == saved["coefficients"]["a'"]
    assert report.effects().loc["g=mid", "ratio_low"] == saved["effects"]["g=mid"]["ratio"]["low"]
    assert report.tests().loc["g", "p"] == saved["tests"]["g"]["p"]
    assert report.models().loc["full", "aic"] == saved["fit"]["aic"]
    assert report.performance().loc["c", "bootstrap_corrected"] == saved["bootstrap"]["metrics"]["c"]["corrected"]
    with pytest.raises(pipeline.InputError, match="Did you mean 'full'"):
        report.tests("ful")


def test_a_notebook_gets_the_report_in_a_frame():
    shown = pipeline.run(spec_of(report={"formats": ["html"]}, title='A "test"'), simulate())._repr_html_()
    assert shown.count("<") == 2
    assert "&lt;h1&gt;A &amp;#34;test&amp;#34;" in shown


def test_check_counts_the_budget_and_fits_nothing():
    checked = pipeline.check(spec_of(), simulate())
    assert checked["budget"]["parameters"] == 6
    assert "models" not in checked


def test_a_variant_reads_the_dataframe_and_not_the_specs_file(tmp_path):
    frame = simulate()
    path = write_study(tmp_path, frame, sensitivity={"codes": {"data": {"na": "999"}}})
    assert pipeline.run(path, frame.head(200)).results["sensitivity"]["codes"]["data"]["rows_read"] == 200
