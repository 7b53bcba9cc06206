"""A report renders the same whatever Matplotlib is told by the environment, and in any script."""

import os
import subprocess
import sys
import warnings

import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

from pipeline.report.figures.style import text_width, wrap
from tests.report.pages import pages, reported
from tests.support import ROOT, simulate

RENDERING = """
import os, sys
from tests.report.pages import reported
from tests.support import simulate

figures = [name for name in reported(simulate(100), "continuous").files if name.endswith(".svg")]
import matplotlib
print(bool(figures), os.environ["MPLBACKEND"], matplotlib.get_backend(auto_select=False))
"""
AGE = "登録時における患者の年齢および生物学的な加齢の指標の合計点数"


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "no_such", "pdf"])
def test_a_report_renders_under_any_backend_and_leaves_the_callers(backend):
    environment = os.environ | {"MPLBACKEND": backend}
    done = subprocess.run([sys.executable, "-c", RENDERING], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.stderr == ""
    assert done.stdout.split() == ["True", backend, backend] or (
        backend != "pdf" and done.stdout == f"True {backend} None\n"
    )


def test_east_asian_labels_raise_no_warning():
    frame = simulate().replace({"g": {"low": "非喫煙者", "mid": "过去吸烟", "top": "현재 흡연자"}})
    predictors = {"a": {"knots": 3, "label": AGE, "unit": "歳"}, "g": {"type": "categorical", "label": "喫煙歴"}}
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        files = reported(frame, predictors=predictors).files
    assert all(AGE in page.text for page in pages(files))
    assert any("喫煙歴" in content.decode() for name, content in files.items() if name.endswith(".svg"))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_matplotlib_leaves_room_for_characters_that_its_font_lacks():
    width, _, _ = TextToPath().get_text_width_height_descent(AGE, FontProperties(size=10), ismath=False)
    assert width == pytest.approx(10 * len(AGE), rel=0.2)


@pytest.mark.parametrize(
    "text", [AGE, "x" * 70, "Systolic blood pressure at the first visit to the clinic", "x " + AGE]
)
@pytest.mark.parametrize("lines", [1, 2])
def test_a_long_label_is_cut_to_its_room_and_keeps_its_start(text, lines):
    wrapped = wrap(text, 21, lines).split("\n")
    assert len(wrapped) == lines
    assert all(10 < text_width(line) <= 22 for line in wrapped)
    assert wrapped[-1].endswith("…")
    assert text.startswith(wrapped[0].removesuffix("…"))
