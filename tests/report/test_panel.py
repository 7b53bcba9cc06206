"""A panel that measures its text once is laid out as Matplotlib's own axes are."""

import io

import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from pipeline.report.figures.panel import Panel


def laid_out(axes_class, columns, names, rotation):
    """The corners of each panel and of its labels, in points."""
    figure = Figure(figsize=(6.6, 2.4), dpi=72, layout="constrained")
    for column in range(columns):
        axes = figure.add_subplot(1, columns, column + 1, axes_class=axes_class, xlabel="Group", ylabel="Risk")
        axes.plot([0, 1, 2], [0.1, 25, 1200])
        axes.set_xticks([0, 1, 2], names, rotation=rotation, ha="right")
    FigureCanvasSVG(figure).print_svg(io.BytesIO())
    parts = [part for axes in figure.axes for part in (axes, axes.xaxis.label, axes.yaxis.label)]
    return np.array([part.get_window_extent().get_points() for part in parts])


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("names, rotation", [(["a", "b", "c"], 0), (["Never smoked at all", "Former", "Current"], 35)])
def test_panels_and_labels_stand_within_a_point_of_matplotlibs(columns, names, rotation):
    assert laid_out(Panel, columns, names, rotation) == pytest.approx(laid_out(Axes, columns, names, rotation), abs=1)
