"""Put a run's files in their folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal


def write_outputs(folder: Path, files: Mapping[str, bytes], *, kind: Literal["report", "plan"] = "report") -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
