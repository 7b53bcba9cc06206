"""YAML to plain values and their line numbers. Every scalar stays text, so `no` is never a boolean."""

from dataclasses import dataclass, field
from typing import Any

import yaml

from pipeline.errors import InputError, Mistakes, SpecPath


@dataclass(frozen=True)
class Document:
    name: str
    content: Any
    lines: dict[SpecPath, int] = field(default_factory=dict)

    def locate(self, path: SpecPath) -> str:
        """The file, the line of the deepest key on the path that was written down, and the path."""
        written = (path[:depth] for depth in range(len(path), -1, -1))
        line = next((f":{self.lines[keys]}" for keys in written if keys in self.lines), "")
        keys = ".".join(str(key) for key in path if isinstance(key, str))
        return f"{self.name}{line}" + (f" ({keys})" if keys else "")


def parse(text: bytes, name: str) -> Document:
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        cause = getattr(error, "problem", None) or str(error)
        raise InputError.at(place, f"This is not valid YAML: {cause}.", "Check indents and quotes.") from None
    lines: dict[SpecPath, int] = {(): 1}
    mistakes = Mistakes()

    def plain(node: yaml.Node, path: SpecPath) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return None if node.value == "" and not node.style else node.value
        if isinstance(node, yaml.SequenceNode):
            lines.update({(*path, index): item.start_mark.line + 1 for index, item in enumerate(node.value)})
            return [plain(item, (*path, index)) for index, item in enumerate(node.value)]
        block = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if key.value in block:
                first = lines[*path, key.value]
                mistakes.add(f"{name}:{line}", f"{key.value!r} is already given on line {first}.", "Keep one.")
            lines[*path, key.value] = line
            block[key.value] = plain(value, (*path, key.value))
        return block

    content = plain(root, ()) if root else {}
    mistakes.raise_any()
    return Document(name, content, lines)
