"""Where templates come from: the package, or for single sections the user's folder."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from jinja2 import BaseLoader, FunctionLoader, TemplateNotFound, TemplateSyntaxError

from pipeline.errors import InputError, PrespecError, did_you_mean
from pipeline.spec.load import Source

_PLACE = ("report", "templates")
_SECTIONS = "sections/"
_BUILT_IN = "default/"


def built_in_sections() -> list[str]:
    return sorted(one.name for one in (files("pipeline.templates") / "sections").iterdir())


def overrides(source: Source) -> dict[str, Path]:
    """The user's section files, by template name."""
    if (folder := source.spec.report.templates) is None:
        return {}
    if not (source.home / folder).is_dir():
        raise InputError.at(_PLACE, f"There is no folder {folder!r}.", "Give a path relative to the spec.")
    known, found = built_in_sections(), {}
    for path in sorted((source.home / folder).rglob("*.j2")):
        if path.name not in known:
            raise InputError.at(_PLACE, f"{path.name!r} is not the name of a section.", did_you_mean(path.name, known))
        found[_SECTIONS + path.name] = path
    if not found:
        raise InputError.at(_PLACE, f"The folder {folder!r} holds no .j2 file.", "Add one named after a section.")
    return found


def loader(replaced: dict[str, Path]) -> BaseLoader:
    def load(name: str) -> tuple[str, str, None]:
        if name in replaced:
            return replaced[name].read_text("utf-8-sig"), str(replaced[name]), None
        # An override can include the section that it replaces, as "default/<section>.j2".
        parts = name.replace(_BUILT_IN, _SECTIONS, 1).split("/")
        path = files("pipeline.templates").joinpath(*parts)
        if len(parts) != 2 or not all(part.replace(".", "", 1).isidentifier() for part in parts) or not path.is_file():
            raise TemplateNotFound(name)
        return path.read_text("utf-8"), name, None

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
