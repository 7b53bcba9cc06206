"""Stata, SPSS and SAS files, with their value labels, dates and durations."""

import codecs
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.display_formats import Converter, converter
from pipeline.data.frames import cell_text, frame_piece, import_extra, readable
from pipeline.data.layout import Piece, Request
from pipeline.data.levels import comparison_key, genotype_keys
from pipeline.data.notation import Notation
from pipeline.data.rounding import from_single_precision

READERS = {
    ".dta": ("stata", "read_dta"),
    ".sav": ("spss", "read_sav"),
    ".zsav": ("spss", "read_sav"),
    ".por": ("spss", "read_por"),
    ".sas7bdat": ("sas", "read_sas7bdat"),
    ".xpt": ("sas", "read_xport"),
}
_ICONV_NAMES = {
    "utf-8-sig": "UTF-8", "mac-roman": "MACINTOSH", "mac-cyrillic": "MACCYRILLIC", "mac-latin2": "MACCENTRALEUROPE",
    "shift_jis": "SHIFT_JIS", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE",
}  # fmt: skip


def pieces(request: Request) -> Iterator[Piece]:
    package, reader = READERS[request.path.suffix.lower()]
    block = request.block
    options = {"encoding": _iconv_name(block.encoding)} if block.encoding else {}
    read = partial(getattr(import_extra("pyreadstat", "stats-formats", request), reader), str(request.path), **options)
    notation = Notation(na=block.na, na_is_level=True)
    with readable(request):
        _, metadata = read(metadataonly=True)
        request.require_cells((metadata.number_rows or 0) * metadata.number_columns)
        value_labels = metadata.variable_value_labels if block.value_labels else {}
        labels = {name: label for name, label in metadata.column_names_to_labels.items() if label}
        size, done = request.piece_rows(metadata.number_columns) if request.chunked else 0, 0
        while True:
            frame, _ = read(row_offset=done, row_limit=size, disable_datetime_conversion=True)
            request.require_cells(frame.size)  # Not every format records its rows.
            if done and frame.empty:
                return
            for name in frame.columns:
                stored = metadata.readstat_variable_types[name]
                if stored == "float":
                    frame[name] = from_single_precision(frame[name].to_numpy(np.float32, na_value=np.nan))
                convert = None if stored == "string" else converter(package, metadata.original_variable_types[name])
                if convert or name in value_labels:
                    frame[name] = _decoded(frame[name], value_labels.get(name, {}), convert, notation)
            how = {"format": package, "labelled": list(value_labels), "readers": ["pyreadstat"]}
            piece = frame_piece(frame, block, how, done + 1)
            columns = [
                replace(cells, notation=notation) if name in value_labels and not cells.parsed else cells
                for name, cells in zip(frame.columns, piece.columns, strict=True)
            ]
            yield replace(piece, columns=columns, labels=labels)
            done += len(frame)
            if not size or len(frame) < size:
                return


def _iconv_name(encoding: str) -> str:
    """The spec names an encoding as Python does, and pyreadstat as iconv does."""
    name = codecs.lookup(encoding).name
    return _ICONV_NAMES.get(name) or name.upper().replace("_", "-").replace("ISO8859", "ISO-8859")


def _decoded(codes: pd.Series, labels: Mapping[Any, str], convert: Converter | None, notation: Notation) -> Any:
    """Each code's label, date or duration, in the codes' order.

    So a labelled code such as 999, "Refused", cannot pass for a measurement. A code listed under `na` stays a code.
    """
    positions, distinct = pd.factorize(codes, sort=True)
    labels = {
        code: label.strip()
        for code, label in labels.items()
        if label.strip() and not notation.is_missing(cell_text(code))
    }
    if not convert and labels.keys().isdisjoint(distinct) and codes.dtype.kind in "iuf":
        return codes

    def unlabelled_text(code: Any) -> str:
        if convert and not notation.is_missing(cell_text(code)):
            with suppress(OverflowError):
                return cell_text(convert(float(code)))
        return "" if code == "NA" else cell_text(code)

    unlabelled = {code: unlabelled_text(code) for code in distinct if code not in labels}
    texts = unlabelled | _distinct_labels(labels, list(unlabelled.values()), notation)
    levels, categories = pd.factorize(np.array([*(texts[code] for code in distinct), None], object))
    return pd.Categorical.from_codes(levels[positions], pd.Index(categories, dtype=object), ordered=not convert)


def _distinct_labels(labels: Mapping[Any, str], unlabelled: list[str], notation: Notation) -> dict[Any, str]:
    """Codes that share a label stay apart, as "Other (2)" and "Other (4)"."""
    if not labels:
        return {}
    key = partial(comparison_key, cased=genotype_keys(list(labels.values())))
    uses = Counter(map(key, [*labels.values(), *unlabelled]))
    return {
        code: label if uses[key(label)] == 1 or notation.is_missing(label) else f"{label} ({cell_text(code)})"
        for code, label in labels.items()
    }
