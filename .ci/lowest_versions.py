"""Print every dependency that users install, pinned to the lowest version that pyproject.toml declares."""

import tomllib
from pathlib import Path

FOR_DEVELOPERS = {"test", "peers"}

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [needs for name, needs in project["optional-dependencies"].items() if name not in FOR_DEVELOPERS]
for requirements in [project["dependencies"], *extras]:
    print(*(requirement.replace(">=", "==", 1) for requirement in requirements), sep="\n")
