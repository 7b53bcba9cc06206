"""The state of the compiled templates changes nothing in a report."""

import tempfile

import pytest
from jinja2 import Environment

from pipeline.report import bytecode, templates

PAGE = "html/report.css"


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """The names of the templates compiled, with a temporary folder that starts empty."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    names, compile_source = [], Environment.compile

    def counted(self, source, name=None, *more):
        names.append(name)
        return compile_source(self, source, name, *more)

    monkeypatch.setattr(Environment, "compile", counted)
    return names


def rendered():
    return templates.built_in().get_template(PAGE).render()


def test_a_template_is_compiled_again_only_when_it_or_the_code_changes(compilations, monkeypatch):
    assert rendered() == rendered()
    assert len(compilations) == 1
    monkeypatch.setattr(bytecode, "code_version", lambda: "another")
    rendered()
    assert len(compilations) == 2
    monkeypatch.setattr(templates, "packaged", lambda name: "edited")
    assert rendered() == "edited"


@pytest.mark.parametrize("kept", [0, 20, 100])
def test_a_file_cut_short_is_compiled_again(compilations, tmp_path, kept):
    expected = rendered()
    (path,) = tmp_path.rglob("*.cache")
    path.write_bytes(path.read_bytes()[:kept])
    assert rendered() == expected
    assert len(compilations) == 2


def test_templates_render_where_nothing_can_be_kept(compilations, tmp_path, monkeypatch):
    expected = rendered()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert rendered() == expected


def test_a_users_template_is_never_kept(compilations, tmp_path):
    (path := tmp_path / "notes.j2").write_text("Mine")
    assert templates.user_sections({"notes.j2": path}).get_template("notes.j2").render() == "Mine"
    assert not list(tmp_path.rglob("*.cache"))
