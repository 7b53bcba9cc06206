"""Print pip constraints that pin each dependency, optional ones included, to its minimum in pyproject.toml."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
extras = [names for extra, names in project["optional-dependencies"].items() if extra not in ("test", "dev")]
for requirement in (requirement for names in (project["dependencies"], *extras) for requirement in names):
    if ">=" not in requirement:
        sys.exit(f"{requirement} has no minimum version.")
    print(requirement.replace(">=", "=="))
