"""What makes two runs the same run. Checkpoints, `--resume` and a comparison's folder all ask here."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from neuroevo.settings import plain
from neuroevo.tasks.recipes import Recipe


@dataclass(frozen=True)
class Identity:
    """Attributes:
    terms: Whatever else decides the result, such as a comparison's budget.
    """

    agent: str
    seed: int
    settings: Mapping[str, Any]
    env: Recipe
    terms: Mapping[str, Any] = field(default_factory=dict)

    def difference(self, asked: "Identity", defaults: Mapping[str, Any]) -> str | None:
        """How this stored run differs from the one asked for, to follow "another run, with". None if not at all.

        Args:
            defaults: The agent's, which stand for any settings that were added after this run was stored.
        """
        registered = self.env.registered_arguments()
        groups: list[tuple[Mapping[str, Any], Mapping[str, Any]]] = [
            ({"agent": self.agent, "env": self.env.bare_id}, {"agent": asked.agent, "env": asked.env.bare_id}),
            ({"seed": self.seed, **self.terms}, {"seed": asked.seed, **asked.terms}),
            ({**defaults, **self.settings}, {**defaults, **asked.settings}),
            (registered | self.env.arguments, registered | asked.env.arguments),
        ]
        for held, wanted in groups:
            held, wanted = as_json(held), as_json(wanted)
            if names := [name for name in held | wanted if held.get(name) != wanted.get(name)]:
                return "; ".join(f"{name} {_shown(held, name)}, not {_shown(wanted, name)}" for name in names)
        if self.env.alteration != asked.env.alteration:
            return "an env that an id does not rebuild" if self.env.alteration else "the env as its id makes it"
        return None if _unsaved(self.env) == _unsaved(asked.env) else f"another {', '.join(self.env.unsaved)}"


def _unsaved(recipe: Recipe) -> dict[str, int]:
    """Arguments that could not be saved show only in the attributes that they set."""
    return {key: check for key, check in recipe.checks.items() if set(key.split("/")[1:2]) & set(recipe.unsaved)}


def _shown(values: Mapping[str, Any], name: str) -> str:
    return str(values.get(name, "left out"))


def as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """As the values will read when they come back from a JSON file."""
    text = json.dumps(plain(dict(values)), default=repr, skipkeys=True)
    return dict(json.loads(text, parse_constant=lambda name: repr(float(name))))
