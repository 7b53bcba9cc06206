"""Figures' files: their names, their stamp, and their forms for print."""

import io
import re
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.markers import CARETLEFT, CARETRIGHT
from PIL import Image

from pipeline.effects.contrasts import Effect
from pipeline.models.sampling import Estimate
from pipeline.report.contrasts import Scale
from pipeline.report.figures.style import panels, plain_log_ticks, ticks_through_one
from pipeline.report.figures.subgroups import SubgroupRow, subgroup_forest
from pipeline.report.gallery import Gallery, Plot


def plot(name="line", width=6.6, label="Age"):
    def draw():
        figure, (axes,) = panels(height=1, width=width)
        axes.plot([0, 1], [1, 2])
        axes.set_xlabel(label)
        return figure

    return Plot(name, "A line", draw)


def test_files_have_readable_names_and_a_hash_only_where_two_would_collide():
    gallery = Gallery("figures")
    names = ["calibration-external:full/season_2009", "curves-in-Größe", "curves-in-Model 3", "curves-in-model 3"]
    *plain, second = (gallery.draw(plot(name)).path.removeprefix("figures/") for name in names)
    assert plain == ["calibration-external-full-season_2009.svg", "curves-in-grosse.svg", "curves-in-model-3.svg"]
    assert re.fullmatch(r"curves-in-model-3-[0-9a-f]{6}\.svg", second)


@pytest.mark.parametrize("width, millimetres", [(3.3, 85), (4.4, 114), (6.6, 174), (8, 174)])
def test_a_printed_figure_has_a_columns_width_at_300_dpi(width, millimetres):
    gallery = Gallery("figures")
    printed = gallery.for_print(gallery.draw(plot(width=width)))
    for content, kind in (printed.png, "PNG"), (printed.tiff, "TIFF"):
        image = Image.open(io.BytesIO(content))
        assert (image.format, image.mode) == (kind, "RGB")
        assert [float(dpi) for dpi in image.info["dpi"]] == pytest.approx([300, 300], abs=0.01)
        assert image.width == pytest.approx(millimetres / 25.4 * 300, abs=1)
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", printed.pdf)[1]) == pytest.approx(millimetres / 25.4 * 72)


def test_printing_twice_gives_the_same_bytes_and_names_the_characters_that_no_font_has():
    gallery = Gallery("figures")
    picture = gallery.draw(plot(label="Вес \U00013000"))
    assert gallery.for_print(picture) == gallery.for_print(picture)
    assert gallery.for_print(picture).missing == "\U00013000"


def test_a_stamp_is_on_the_figure_in_every_form():
    stamped, bare = Gallery("figures", "Simulated"), Gallery("figures")
    assert b">Simulated<" in stamped.draw(plot()).svg
    assert stamped.for_print(stamped.draw(plot())).png != bare.for_print(bare.draw(plot())).png


def test_an_axis_of_ratios_has_a_tick_at_no_effect():
    _, (axes,) = panels()
    random = np.random.default_rng(1)
    for low, high in np.exp(np.exp(random.uniform(-4, 2.6, (300, 2))) * [-1, 1]):
        plain_log_ticks(axes.xaxis, low, high)
        ticks_through_one(axes.yaxis, low, high, 5)
        for axis in axes.xaxis, axes.yaxis:
            assert np.isclose(axis.get_major_locator().tick_values(low, high), 1).any()


def test_one_wild_interval_runs_off_a_forest_plot_and_leaves_its_axis_legible():
    ratios = (Estimate(1.5, low=1.2, high=1.8), Estimate(14.0, low=1e-15, high=2e17))
    rows = [SubgroupRow("level", (), Effect(0.0, predictor="x", start=0, end=1, ratio=ratio)) for ratio in ratios]
    figure = subgroup_forest(rows, ["n"], Scale("hazard ratio", is_ratio=True))
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    low, high = axes.get_xlim()
    assert 0.01 < low < 1 and 14 < high < 1000
    assert {CARETLEFT, CARETRIGHT} <= {line.get_marker() for line in axes.lines}
    boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert len(boxes) > 1 and all(left.x1 < right.x0 for left, right in pairwise(boxes))
