"""PyYAML can be installed without its C loader."""

import pytest
import yaml

import pipeline
from pipeline.api.lock import lock_plan
from pipeline.errors import InputError
from pipeline.spec.document import parse
from tests.support import ROOT, simulate, write_study


def without_libyaml(monkeypatch):
    for name in dir(yaml):
        if name.startswith("C") and name.endswith(("Loader", "Dumper")):
            monkeypatch.delattr(yaml, name)


@pytest.mark.parametrize("spec", sorted(ROOT.glob("specs/*.yaml")), ids=lambda path: path.stem)
def test_a_spec_reads_the_same(spec, monkeypatch):
    usual = parse(spec.read_bytes(), spec.name).content
    without_libyaml(monkeypatch)
    assert parse(spec.read_bytes(), spec.name).content == usual


@pytest.mark.parametrize("text", ["a: 1\nb: [1, 2", "a: 1\nb: c: d", "a: 1\nb: \x07", 'a: 1\nb: "\\q"', "a: 1\nb: *x"])
def test_a_mistake_is_an_error_at_its_line(text, monkeypatch):
    without_libyaml(monkeypatch)
    with pytest.raises(InputError, match=r"s\.yaml:2"):
        raise InputError(*parse(text.encode(), "s.yaml").problems)


def test_a_study_is_locked_and_checked(tmp_path, monkeypatch):
    without_libyaml(monkeypatch)
    spec = write_study(tmp_path, simulate())
    lock_plan(spec)
    assert pipeline.check(spec)["plan"]["status"] == "locked"
