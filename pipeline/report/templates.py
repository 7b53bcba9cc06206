"""Where templates come from: the package, or for single sections the user's folder."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import BaseLoader, FunctionLoader, TemplateNotFound, TemplateSyntaxError

from pipeline.errors import InputError, PrespecError

_PLACE = ("report", "templates")
_SECTIONS = "sections/"
_BUILT_IN = "default/"
# Sections that print nothing unless the results, or some model's, have one of these keys.
_ABOUT = {
    "exposure": {"exposure"},
    "reduction": {"reduction"},
    "selection": {"selection", "shrink"},
    "penalty": {"penalty"},
    "stability": {"stability"},
    "external": {"external"},
    "sensitivity": {"sensitivity"},
}


def may_apply(section: str, results: Mapping[str, Any]) -> bool:
    """False only if the section would print nothing. That saves compiling it, which is slow."""
    models = results.get("models", {})
    if section == "comparison":
        return len(models) > 1
    if section == "missing":
        return bool(results.get("missing", {}).get("incomplete_rows"))
    return section not in _ABOUT or any(not _ABOUT[section].isdisjoint(part) for part in (results, *models.values()))


def _spaced(section: str) -> str:
    """A section is prose, in which a line's end is a space even after a tag. The `ui` macros need it trimmed."""
    return section.replace("%}\n", "%} \n")


def loader(replaced: dict[str, Path]) -> BaseLoader:
    def load(name: str) -> tuple[str, str, None]:
        if name.startswith(_SECTIONS) and (own := replaced.get(name.removeprefix(_SECTIONS))):
            return _spaced(own.read_text("utf-8-sig")), str(own), None
        # An override can include the section that it replaces, as "default/<section>.j2".
        parts = name.replace(_BUILT_IN, _SECTIONS, 1).split("/")
        path = files("pipeline.templates").joinpath(*parts)
        if len(parts) != 2 or not all(part.replace(".", "", 1).isidentifier() for part in parts) or not path.is_file():
            raise TemplateNotFound(name)
        text = path.read_text("utf-8")
        return _spaced(text) if parts[0] == "sections" else text, name, None

    return FunctionLoader(load)


@contextmanager
def blaming(paths: Sequence[Path]) -> Iterator[None]:
    """Turn whatever goes wrong inside one of the user's templates into an error at its line."""
    try:
        yield
    except PrespecError:
        raise
    except Exception as error:
        names = {str(path): path.name for path in paths}
        frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, TemplateSyntaxError):
            frames.append((error.filename or "", error.lineno))
        places = [f"{names[file]}:{line}" for file, line in frames if file in names]
        if names and isinstance(error, UnicodeDecodeError):
            raise InputError.at(_PLACE, "A template is not UTF-8 text.", "Save it as UTF-8.") from None
        if not places:
            raise
        cause = f"The template cannot be rendered: {getattr(error, 'message', None) or error}."
        raise InputError.at(places[-1], cause, "Correct it; the docs on reports list what a section can use.") from None
