"""A file or a mapping to a validated spec that remembers where it came from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.errors import InputError, PrespecError
from pipeline.spec.document import Document, parse
from pipeline.spec.messages import problems
from pipeline.spec.study import StudySpec


@dataclass(frozen=True)
class Source:
    spec: StudySpec
    document: Document
    home: Path
    """The folder that the spec's paths are relative to."""
    path: Path | None = None

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Give errors raised inside their lines in the spec."""
        try:
            yield
        except PrespecError as error:
            raise error.located(self.document.locate) from None


def load_file(path: Path) -> Source:
    try:
        text = path.read_bytes()
    except OSError as error:
        raise InputError.at(str(path), f"The spec cannot be read: {error.strerror}.", "Check the path.") from None
    document = parse(text, path.name)
    return Source(_validate(document), document, path.parent, path)


def load_mapping(content: Mapping[str, Any], home: Path) -> Source:
    document = Document("spec", dict(content))
    return Source(_validate(document), document, home)


def _validate(document: Document) -> StudySpec:
    try:
        return StudySpec.model_validate(document.content)
    except ValidationError as error:
        raise InputError(*problems(error, StudySpec)).located(document.locate) from None
