"""What makes two runs the same run. Checkpoints, `--resume` and a comparison's folder all ask here."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from neuroevo.agents.lineage import Change
from neuroevo.settings import plain
from neuroevo.tasks.recipes import Recipe


@dataclass(frozen=True)
class Identity:
    """Attributes:
    terms: Whatever else decides the result, such as a comparison's budget.
    init: The digest of the policy that the run started from.
    changes: How the settings came to be what they are.
    """

    agent: str
    seed: int
    settings: Mapping[str, Any]
    env: Recipe
    terms: Mapping[str, Any] = field(default_factory=dict)
    init: str | None = None
    changes: tuple[Change, ...] = ()

    def as_at(self, generation: int, changes: int) -> Identity:
        """This run as it was at a generation, by which it had made at least so many of its changes."""
        earlier = self
        while len(earlier.changes) > changes and (last := earlier.changes[-1]).generation >= generation:
            earlier = replace(
                earlier, settings={**earlier.settings, last.setting: last.old}, changes=earlier.changes[:-1]
            )
        return earlier

    def difference(self, asked: Identity, defaults: Mapping[str, Any]) -> str | None:
        """How this stored run differs from the one asked for, to follow "another run, with". None if not at all.

        Args:
            defaults: The agent's, which stand for any settings that were added after this run was stored.
        """
        registered = self.env.registered_arguments()
        groups: list[tuple[Mapping[str, Any], Mapping[str, Any]]] = [
            ({"agent": self.agent, "env": self.env.bare_id}, {"agent": asked.agent, "env": asked.env.bare_id}),
            ({"seed": self.seed, **self.terms}, {"seed": asked.seed, **asked.terms}),
            ({"init": self.init or "left out"}, {"init": asked.init or "left out"}),
            ({**defaults, **self.settings}, {**defaults, **asked.settings}),
            (registered | self.env.arguments, registered | asked.env.arguments),
        ]
        for held, wanted in groups:
            held, wanted = as_json(held), as_json(wanted)
            if names := [name for name in held | wanted if held.get(name) != wanted.get(name)]:
                return "; ".join(f"{name} {_shown(held, name)}, not {_shown(wanted, name)}" for name in names)
        if self.changes != asked.changes:
            return "other changes of its settings on the way"
        if self.env.alteration != asked.env.alteration:
            altered = "other wrappers or attributes" if asked.env.alteration else "an env that an id does not rebuild"
            return altered if self.env.alteration else "the env as its id makes it"
        unlike = [key for key, check in self.env.checks.items() if asked.env.checks.get(key, check) != check]
        return f"another {unlike[0].rpartition('/')[2]} in its env" if unlike else None


def _shown(values: Mapping[str, Any], name: str) -> str:
    return str(values.get(name, "left out"))


def as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """As the values will read when they come back from a JSON file."""
    text = json.dumps(plain(dict(values)), default=repr, skipkeys=True)
    return dict(json.loads(text, parse_constant=lambda name: repr(float(name))))
