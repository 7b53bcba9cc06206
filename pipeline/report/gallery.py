"""Draws each figure that a section asks for, once, as SVG."""

import base64
import hashlib
import io
import re
import warnings
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pipeline.report.labels import Labels
from pipeline.study.execute import Run


@dataclass(frozen=True)
class Picture:
    path: str
    svg: bytes

    @property
    def data_uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


class Gallery:
    def __init__(self, run: Run, labels: Labels, folder: str) -> None:
        self._run, self._labels, self._folder = run, labels, folder
        self.pictures: dict[tuple[str, ...], Picture | None] = {}

    def figure(self, function: str, *arguments: str) -> Picture | None:
        """Call `pipeline.report.figures.<function>(run, labels, *arguments)`, which may have nothing to draw."""
        key = (function, *arguments)
        if key not in self.pictures:
            svg = self._draw(function, arguments)
            self.pictures[key] = None if svg is None else Picture(f"{self._folder}/{_stem(key)}.svg", svg)
        return self.pictures[key]

    def _draw(self, function: str, arguments: tuple[Any, ...]) -> bytes | None:
        import matplotlib
        from matplotlib.backends.backend_svg import FigureCanvasSVG

        from pipeline.report.figures.style import STYLE

        module, name = function.split(".")
        draw = getattr(import_module(f"pipeline.report.figures.{module}"), name)
        if draw.__module__ != f"pipeline.report.figures.{module}":
            raise LookupError(f"There is no figure {function!r}.")
        with matplotlib.rc_context(), warnings.catch_warnings():
            # The user's own matplotlibrc must not change the report.
            matplotlib.rcParams.update({k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"} | STYLE)
            # The reader's browser sets the text, in whatever font has its letters.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            if (figure := draw(self._run, self._labels, *arguments)) is None:
                return None
            buffer = io.BytesIO()
            # `savefig` would go through the whole drawing twice, the first time only to lay it out.
            metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            FigureCanvasSVG(figure).print_svg(buffer, metadata=metadata)  # type: ignore[no-untyped-call]
        return buffer.getvalue()


def _stem(key: tuple[str, ...]) -> str:
    text = "-".join([key[0].replace(".", "-"), *key[1:]])
    safe = re.sub(r"[^a-z0-9_-]+", "_", text)[:100]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"
