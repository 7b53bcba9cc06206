import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from pipeline.api.diff import diff_reports
from pipeline.api.study import output_files
from pipeline.api.verify import verify_report
from pipeline.errors import InputError
from pipeline.provenance.outputs import write_outputs
from pipeline.spec.load import load_file
from pipeline.study.execute import Settings, execute
from tests.support import PREDICTORS, command, simulate, write_study

FRAME = simulate(200)
KEYS = {"validation": {"bootstrap": 5, "folds": 0}}


def publish(spec, out):
    write_outputs(out, output_files(execute(load_file(spec), Settings())))
    return out


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    spec = write_study(tmp_path_factory.mktemp("rendered"), FRAME, **KEYS, report={})
    return spec, output_files(execute(load_file(spec), Settings()))


@pytest.fixture
def report(rendered, tmp_path, monkeypatch):
    """A whole report, and its check. The figures are drawn once for all tests."""
    spec, files = rendered
    write_outputs(tmp_path, files)
    monkeypatch.setattr("pipeline.api.verify.output_files", lambda _run: files)
    return lambda: verify_report(spec, tmp_path)


def rewrite(path, change, manifest=None):
    """With `manifest`, the file's hash there is brought into line, as if the run had written it so."""
    old = path.read_bytes()
    new = change(old.decode()).encode()
    assert new != old
    path.write_bytes(new)
    if manifest:
        rewrite(manifest, lambda text: text.replace(hashlib.sha256(old).hexdigest(), hashlib.sha256(new).hexdigest()))


def scaled(factor):
    return lambda text: json.dumps(json.loads(text, parse_float=lambda number: float(number) * factor), indent=2)


def nudged(svg):
    return re.sub(r"\nL (\d+)", lambda match: f"\nL {int(match[1]) + 9}", svg)


def test_a_checkout_with_other_line_endings_is_identical(report, tmp_path):
    for path in tmp_path.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "notes.txt").write_text("mine")
    differs, text = report()
    assert not differs
    assert text.startswith("Identical")


@pytest.mark.parametrize("pattern", ["report.html", "report.md", "results.json", "models/*", "figures/*"])
def test_an_edited_file_is_named(report, tmp_path, pattern):
    path = min(tmp_path.glob(pattern))
    rewrite(path, lambda text: text.replace("0.7", "0.8").replace("0.1", "0.2"))
    differs, text = report()
    assert differs
    assert f"{path.relative_to(tmp_path).as_posix()}: changed since Prespec wrote it" in text
    assert "A file was edited" in text


@pytest.mark.parametrize(
    ("pattern", "change"),
    [
        ("report.md", lambda text: text.replace("200", "201")),
        ("report.html", lambda text: text.replace("A test", "A best")),
        ("models/*", scaled(1.001)),
        ("figures/*", nudged),
    ],
)
def test_an_edit_is_found_though_its_hash_was_mended(report, tmp_path, pattern, change):
    rewrite(min(tmp_path.glob(pattern)), change, tmp_path / "manifest.json")
    assert report()[0]


def test_another_machine_is_equal_within_rounding(report, tmp_path):
    manifest = tmp_path / "manifest.json"
    for path in tmp_path / "results.json", *tmp_path.glob("models/*"):
        rewrite(path, scaled(1 + 1e-9), manifest)
    figure = min(tmp_path.glob("figures/*"))
    rewrite(figure, nudged, manifest)
    text = report()[1]
    assert text.startswith("Equal within rounding")
    assert text.endswith(f"Drawn differently here:\n  figures/{figure.name}")

    numpy = json.loads(manifest.read_text("utf-8"))["versions"]["numpy"]
    rewrite(manifest, lambda text: text.replace(f'"{numpy}"', '"1.99.0"'))
    rewrite(tmp_path / "report.md", lambda text: text.replace(numpy, "1.99.0"), manifest)
    differs, text = report()
    assert not differs
    assert f"numpy: 1.99.0 → {numpy}" in text

    rewrite(tmp_path / "results.json", scaled(1.0001), manifest)
    differs, text = report()
    assert differs
    assert "Other versions of the software" in text


@pytest.mark.parametrize("name", ["report.md", "results.json", "manifest.json"])
@pytest.mark.parametrize("content", [None, b"[1]", b'{"format": 1, "outputs": {}, "versions": 3}', b"\xff"])
def test_a_missing_or_ruined_file_is_a_difference(report, tmp_path, name, content):
    (tmp_path / name).unlink() if content is None else (tmp_path / name).write_bytes(content)
    differs, text = report()
    assert differs
    assert name in text


@pytest.mark.parametrize("name", ["results.json", "manifest.json"])
def test_a_newer_format_is_refused(report, tmp_path, name):
    rewrite(tmp_path / name, lambda text: text.replace('"format": ', '"format": 9', 1))
    with pytest.raises(InputError, match="newer Prespec"):
        report()


def test_a_changed_spec_or_table_is_the_likely_cause(tmp_path):
    out = publish(write_study(tmp_path, FRAME), tmp_path / "out")
    differs, text = verify_report(write_study(tmp_path, FRAME, predictors=PREDICTORS | {"a": {"knots": 4}}), out)
    assert differs
    assert "The plan in the spec has changed" in text
    assert "a: 3 knots → 4" in text
    assert "The data have changed" in verify_report(write_study(tmp_path, FRAME[1:]), out)[1]
    with pytest.raises(InputError, match="no report"):
        verify_report(tmp_path / "study.yaml", tmp_path / "nowhere")


def test_no_absolute_path_reaches_a_report(tmp_path):
    out = publish(write_study(tmp_path, FRAME, data=str(tmp_path / "table.csv")), tmp_path / "out")
    assert verify_report(write_study(tmp_path / "elsewhere", FRAME), out)[1].startswith("Identical")


def test_diff_speaks_in_the_studys_terms(tmp_path):
    a = publish(write_study(tmp_path, FRAME, **KEYS), tmp_path / "a")
    keys = {"predictors": PREDICTORS | {"a": {"knots": 5}}, "models": {"full": {}, "small": {"terms": ["b"]}}}
    b = publish(write_study(tmp_path, FRAME.assign(y=0), **KEYS, **keys), tmp_path / "b")
    same = publish(write_study(tmp_path, FRAME, **KEYS, title="Renamed"), tmp_path / "same")
    (tmp_path / "study.yaml").unlink()

    differs, text = diff_reports(str(a), str(b))
    old, new = (
        json.loads((folder / "results.json").read_text("utf-8"))["models"]["full"]["bootstrap"]["metrics"]["c"]
        for folder in (a, b)
    )
    assert differs
    for said in "a: 3 knots → 5", "model small: added", "values differ in y;", "parameters spent: 6 → 8":
        assert said in text
    assert f"full: corrected C {old['corrected']:.3f} → {new['corrected']:.3f}" in text
    assert diff_reports(str(a), str(same)) == (
        False,
        "No difference in plan, data or results.\nWording:\n  title: A test → Renamed",
    )
    (b / "results.json").write_text("{")
    with pytest.raises(InputError, match="not as Prespec wrote it"):
        diff_reports(str(a), str(b))


@pytest.mark.skipif(not shutil.which("git"), reason="It needs git.")
def test_diff_with_a_git_revision(tmp_path):
    out = str(publish(write_study(tmp_path, FRAME), tmp_path / "reports" / "study"))
    for words in "init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm first":
        subprocess.run(["git", *words.split()], cwd=tmp_path, check=True)
    assert not diff_reports("HEAD", out)[0]
    publish(write_study(tmp_path, FRAME, seed=2), tmp_path / "reports" / "study")
    assert "seed: 1 → 2" in diff_reports("HEAD", out)[1]
    assert "seed: 2 → 1" in diff_reports(out, "HEAD")[1]
    for revision in "no-such", "--help":
        with pytest.raises(InputError, match="neither a folder nor a revision"):
            diff_reports(revision, out)


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("git"), reason="It needs git and a shell.")
@pytest.mark.parametrize("checkout", ["main", "linked"])
def test_diff_in_a_git_hook(tmp_path, checkout):
    def git(words, cwd):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", f"core.hooksPath={tmp_path}"]
        return subprocess.run(["git", *identity, *words.split()], cwd=cwd, capture_output=True, text=True)

    main = tmp_path / "main"
    publish(write_study(main, FRAME), main / "reports/study")
    for words in "init -q", "add .", "commit -qm first", "worktree add -q ../linked":
        git(words, main).check_returncode()
    hook = tmp_path / "pre-commit"
    hook.write_text(f"#!/bin/sh\n{shlex.join(command('diff', 'HEAD', 'reports/study'))}\n")
    hook.chmod(0o755)
    folder = tmp_path / checkout
    assert "No difference" in git("commit --allow-empty -m same", folder).stderr
    publish(write_study(folder, FRAME, seed=2), folder / "reports/study")
    assert "seed: 1 → 2" in git("commit -am changed", folder).stderr


def test_json_only_renders_nothing_and_still_finds_an_edit(rendered, tmp_path, monkeypatch):
    spec, files = rendered
    monkeypatch.delattr("pipeline.report.render.render")
    write_outputs(tmp_path, files)
    assert verify_report(spec, tmp_path, json_only=True)[1].startswith("Identical: the 3 JSON files")
    rewrite(tmp_path / "report.md", lambda text: text.replace("200", "201"))
    rewrite(tmp_path / "models/full.json", scaled(1.001), tmp_path / "manifest.json")
    (tmp_path / "report.html").unlink()
    differs, text = verify_report(spec, tmp_path, json_only=True)
    assert differs
    assert all(words in text for words in ("report.md: changed since", "models/full.json: ", "report.html: missing"))


def test_a_report_of_an_earlier_version_that_credits_more_and_says_less(tmp_path):
    spec = write_study(tmp_path, FRAME, "survival")
    manifest = publish(spec, tmp_path / "out") / "manifest.json"
    rewrite(manifest, lambda text: text.replace('"numpy":', '"scikit-learn": "1.5.0", "matplotlib": "3.9.0", "numpy":'))
    assert verify_report(spec, tmp_path / "out")[1].startswith("Equal within rounding")
    rewrite(tmp_path / "out/results.json", lambda text: text.replace('"rows_used": 200,', "", 1), manifest)
    differs, text = verify_report(spec, tmp_path / "out")
    assert differs
    assert "Every value in the saved results.json was reproduced" in text
    assert "Software" not in text
