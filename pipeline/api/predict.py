"""Predict from a model file."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import pandas as pd
from pydantic import ValidationError

from pipeline.data.cautions import unread_sheets
from pipeline.data.meanings import inheriting
from pipeline.data.read import frame_table, read_chunks
from pipeline.data.written import csv_numbers, csv_rows, csv_texts
from pipeline.errors import InputError, Problem, listing
from pipeline.prediction.model_file import SavedModel, load_saved
from pipeline.prediction.predict import predict
from pipeline.report.numbers import count
from pipeline.spec.base import name_key
from pipeline.spec.data import DataSpec
from pipeline.spec.messages import problems

_NOT_FOR_READING = {"path", "derive", "where", "ignore", "cluster"}


class Model:
    """A fitted model, from a report's `models` folder or from `Report.model`."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    @property
    def inputs(self) -> list[str]:
        """The predictors that it needs. One that the study derived may be given by its sources instead."""
        return [name for name, known in self._saved.inputs.items() if known.required]

    @property
    def coefficients(self) -> pd.Series:
        return pd.Series(self._saved.coefficients, name="estimate", dtype=float)

    def predict(self, data: pd.DataFrame) -> pd.DataFrame:
        """The columns that `prespec predict` adds, with the index of `data`."""
        table = frame_table(data, inheriting(DataSpec(path="data"), self._saved.reading))
        if len(table) != len(data):
            raise InputError.at("the DataFrame", "Some rows are empty.", "Remove them with dropna(how='all').")
        return predict(table, self._saved).set_axis(data.index)


def load_model(path: str | Path) -> Model:
    """Read a file from a report's `models` folder."""
    return Model(load_saved(Path(path)))


def predict_file(model_path: Path, data: Path, out: Path, reading: Mapping[str, str]) -> str:
    """Stream `data` through the model into `out`, which is replaced only once every row is done."""
    model = load_saved(model_path)
    if out.exists() and any(one.exists() and out.samefile(one) for one in (data, model_path)):
        raise InputError.at(str(out), "The predictions would replace their own input.", "Give another `--out`.")
    block = _reading(data, model, reading)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".predicting-") as folder:
            with Path(folder, "rows").open("w", encoding="utf-8", newline="") as stream:
                rows, notes = _write(stream, block, model)
            Path(folder, "rows").replace(out)
    except OSError as error:
        raise InputError.at(str(out), f"This cannot be written: {error.strerror}.", "Give another `--out`.") from None
    return f"Wrote {count(rows, 'row')} to {out}.{notes}"


def _reading(data: Path, model: SavedModel, options: Mapping[str, str]) -> DataSpec:
    if refused := options.keys() & _NOT_FOR_READING:
        raise InputError.at("--read", f"{listing(sorted(refused))} is not about how a file is read.", "Remove it.")
    na = (*model.reading.get("na", ()), *([options["na"]] if "na" in options else ()))
    try:
        return inheriting(DataSpec.model_validate({**options, "path": str(data), "na": na}), model.reading)
    except ValidationError as error:
        raise InputError(*problems(error, DataSpec)).located(lambda path: f"--read {listing(path)}") from None


def _write(stream: TextIO, block: DataSpec, model: SavedModel) -> tuple[int, str]:
    """The rows written, and what else there is to say of them."""
    rows = flagged = blank = 0
    try:
        for table, piece in read_chunks(block, Path(), ()):
            found = predict(table, model)
            if taken := set(map(name_key, found.columns)) & set(map(name_key, piece.header)):
                cause = f"The table already has the column {listing(sorted(taken))}, which would be written again."
                raise InputError.at(table.source, cause, "Rename it.")
            if not rows:
                stream.write(",".join(csv_texts([*piece.header, *found.columns])) + "\n")
            flags = csv_texts(found.pop("flags").tolist())
            numbers = [csv_numbers(column.to_numpy()) for _, column in found.items()]
            stream.write("\n".join([*map(",".join, zip(csv_rows(piece), *numbers, flags, strict=True)), ""]))
            rows, flagged = rows + len(table), flagged + len(flags) - flags.count("")
            blank += numbers[0].count("")
    except InputError as error:
        raise InputError(*map(_with_read_option, error.problems)).located(lambda _: block.path) from None
    if not rows:
        raise InputError.at(block.path, "The table has no rows of data.", "Check that this is the right file.")
    notes = f" {flagged:,} have flags, and {blank:,} of those have no prediction." if flagged else ""
    return rows, notes + "".join(f"\nCaution: {one.text}" for one in unread_sheets(table, "`--read sheet=NAME`"))


def _with_read_option(problem: Problem) -> Problem:
    """The readers' advice is for a spec, which `predict` does not have."""
    hint = " Here, give a key of `data` as `--read KEY=VALUE`."
    return replace(problem, fix=problem.fix + hint) if "`data`" in problem.fix or "`data." in problem.fix else problem
