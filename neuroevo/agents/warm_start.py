"""The settings of an agent that starts from another's policy."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.agents.learner import Learner
from neuroevo.algorithms.search import Algorithm
from neuroevo.errors import UsageError
from neuroevo.networks.embedding import cannot_hold
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Network
from neuroevo.networks.policy import Policy
from neuroevo.tasks.task import Task

_FLIPS = 2  # Connections that a change of topology switches, on average.


def settings_following(
    policy: Policy, agent: Learner, algorithm: Algorithm, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The agent's settings, with those that were not given taken from the policy where the agent allows its value."""
    settings = dict(agent.settings)
    for name, value in _offers(policy, settings, algorithm.step_shares):
        if name in settings and name not in given:
            try:
                settings = agent.checked_settings(settings | {name: value})
            except UsageError:
                continue  # If that matters, the error comes when the network does not fit.
    if settings["normalise"] != (policy.scaling is not None):
        inputs = "normalised" if policy.scaling else "raw"
        raise cannot_hold(f"its weights are for {inputs} inputs, and this agent has normalise={settings['normalise']}")
    if settings["mirror"] != (policy.interface.mirror is not None):
        raise cannot_hold(f"it has mirror={not settings['mirror']}, and this agent has mirror={settings['mirror']}")
    if settings.get("output_biases") is not None:
        raise cannot_hold("its outputs have their own biases, so leave out output_biases")
    return settings


def _offers(policy: Policy, settings: Mapping[str, Any], shares: Mapping[str, float]) -> list[tuple[str, Any]]:
    """A later offer for a setting replaces an earlier."""
    layout, size = policy.network.layout, typical_weight(policy.network)
    limits = {name: share * size for name, share in shares.items()} | {"flip_probability": _FLIPS / layout.size}
    steps = [(name, float(f"{limit:.2g}")) for name, limit in limits.items() if size]
    return [
        ("hidden", layout.hidden),
        ("hidden", layout.hidden if len(layout.hidden) > 1 else sum(layout.hidden)),
        ("max_neurons", max(sum(layout.hidden), settings.get("max_neurons") or 0)),
        ("recurrent", layout.remembers),
        ("activation", None),
        ("activation", layout.activation),
        ("centred", layout.activation != "logistic"),
        ("slope", 2 * layout.neuron[2] if "centred" in settings else layout.slope),
        ("bias", layout.bias),
        ("output_biases", None),
        ("same_episodes", True),
        ("normalise", policy.scaling is not None),
        ("mirror", policy.interface.mirror is not None),
        *((name, step) for name, step in steps if isinstance(settings.get(name), float) and step < settings[name]),
    ]


def typical_weight(network: Network) -> float:
    """The root mean square of the weights that are not zero."""
    links = int(np.count_nonzero(network.weights))
    return math.sqrt(math.fsum(np.square(network.weights, dtype=float)) / max(1, links))


def interface_following(policy: Policy, task: Task, masked: bool) -> Interface:
    """The task's spaces, seen as the policy sees its own."""
    own = policy.interface
    try:
        own.check_fits(*task.spaces())
    except UsageError as error:
        raise cannot_hold(str(error).replace("the agent", "it", 1)) from None
    if own.mirror is not None and own.mirror != task.declared("mirror", None):
        raise cannot_hold(f"it uses a mirror that {task.name} does not declare")
    return Interface(*task.spaces(), own.mirror, own.origin, masked)
