"""The lower bounds that are declared are the ones that `make test-lowest` tries."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_each_lower_bound_is_pinned_in_the_lowest_constraints():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra not in ("all", "dev")]
    pins = {re.sub(r"(\.0)+$", "", line) for line in (ROOT / "constraints-lowest.txt").read_text("utf-8").splitlines()}
    for requirement in (each for names in (project["dependencies"], *extras) for each in names):
        assert re.sub(r"\[.*\]|(\.0)+$", "", requirement).replace(">=", "==") in pins
