"""Where a table is, how to read it, and which of its rows count."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from pipeline.spec.base import Names, Part, Text, Texts, one_or_many, short_for


class DataSpec(Part):
    path: Text = Field(description="The table, relative to the spec.")
    derive: dict[Text, Text] = Field({}, description="New columns, from name to expression, in order.")
    where: Texts = Field((), description="Conditions that a row must meet, applied after `derive`.")
    ignore: Names = Field((), description="Columns that globs skip.")
    cluster: Text | None = Field(None, description="The column that says which rows belong together.")
    na: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = Field(
        (), description="Texts that mean missing, beside a blank and `NA`."
    )
    sheet: Text | None = Field(None, description="The sheet of a workbook.")
    delimiter: str | None = Field(None, description="Comma, semicolon, tab or pipe; found if left out.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark; found if left out.")
    thousands: str | None = Field(None, description="The mark that groups thousands, if numbers have one.")
    encoding: Text | None = Field(None, description="The text encoding; found if left out.")


DataOrPath = Annotated[DataSpec, BeforeValidator(short_for("path"))]
