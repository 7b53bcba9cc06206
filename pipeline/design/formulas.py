"""A design's columns written out in the data's units, in the language of `derive`."""

import re
from collections.abc import Mapping

from pipeline.data.transforms import transformed
from pipeline.design.encoding import Encoding
from pipeline.design.matrix import Design
from pipeline.spec.levels import Coding, codes_by_label

Codings = Mapping[str, Coding]
"""By predictor. With them, a formula compares the data's codes and not their labels."""


def quoted_name(name: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w.]*", name) and name.lower() not in ("and", "or", "not", "in", "true", "false")
    return name if plain else f"`{name}`"


def _quoted_level(level: str) -> str:
    return f"'{level}'" if '"' in level else f'"{level}"'


def column_formulas(encoding: Encoding, codings: Codings | None = None) -> list[str]:
    x = quoted_name(encoding.name)
    if encoding.levels:
        codes = codes_by_label((codings or {}).get(encoding.name, ()))
        tests = ([f"{x} == {_quoted_level(code)}" for code in codes.get(level, [level])] for level in encoding.levels)
        return [f"({' or '.join(alternatives)})" for alternatives in tests][1:]
    x = f"{encoding.transform}({x})" if encoding.transform else x
    if not encoding.knots:
        return [x, *(f"{x}^{power}" for power in range(2, encoding.degree + 1))]
    knots = [float(transformed(knot, encoding.transform)) for knot in encoding.knots]
    *inner, second_last, last = knots

    def cube(knot: float) -> str:
        return f"max({x} {'+' if knot < 0 else '-'} {abs(knot):.14g}, 0)^3"

    return [x] + [
        f"({cube(knot)} - {(last - knot) / (last - second_last):.14g} * {cube(second_last)}"
        f" + {(second_last - knot) / (last - second_last):.14g} * {cube(last)}) / {(last - knots[0]) ** 2:.14g}"
        for knot in inner
    ]


def design_formulas(design: Design, codings: Codings) -> dict[str, str]:
    """By column name."""
    formulas = {name: column_formulas(encoding, codings) for name, encoding in design.encodings.items()}
    return {column.name: " * ".join(formulas[name][index] for name, index in column.parts) for column in design.columns}
