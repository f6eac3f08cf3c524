"""A policy as plain data, for `portable.step`, and as a Python file that needs only NumPy."""

import itertools
import pprint
from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np
from gymnasium import spaces

from gym_compiled.maths import TANH_COEFFICIENTS, TANH_SATURATION
from gym_compiled.spaces import Leaf, leaves
from neuroevo.networks.interface import BOUNDED, Interface
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import CLIP


def spec_of(policy: Policy) -> dict[str, Any]:
    """All but the weights, in Python's own types."""
    layout, interface, scaling = policy.network.layout, policy.interface, policy.scaling
    mirror, (rest, swing, gain) = interface.mirror, layout.neuron
    return {
        "observed": [_described(leaf) for leaf in leaves(interface.observation_space)],
        "origin": None if interface.origin is None else interface.origin.tolist(),
        "mirror": mirror and (int(mirror.pivot % layout.inputs), _exact(mirror.observation_signs)),
        "scaling": scaling and (_short(scaling.shift), _short(scaling.scale), CLIP),
        "inputs": layout.inputs,
        "outputs": layout.outputs,
        "memory": (layout.nodes - layout.inputs) * layout.remembers,
        "spans": [layer[:4] for layer in layout.layers],
        "activated_nodes": layout.nodes - layout.outputs * (layout.wiring != "graph"),
        "relu": layout.activation == "relu",
        "rest": rest,
        "swing": swing,
        "gain": float(gain),
        "tanh": (TANH_SATURATION, *map(_exact, TANH_COEFFICIENTS)),
        "flags": sum(map(_flags, leaves(interface.action_space))),
        "acted": list(_acted(interface)),
        "action": _outline(interface.action_space, itertools.count()),
    }


def as_python(policy: Policy, description: str) -> str:
    layers = [(_short(weights), _short(biases)) for weights, biases in policy.network.matrices()]
    constants = {"DESCRIPTION": description, "SPEC": spec_of(policy), "LAYERS": layers}
    templates = jinja2.Environment(loader=jinja2.PackageLoader("neuroevo.networks", "."), keep_trailing_newline=True)
    # Everything goes in as a literal, so no name or key of the user's can become code.
    literals = {
        name: pprint.pformat(value, width=96, compact=True, sort_dicts=False) for name, value in constants.items()
    }
    return templates.get_template("exported.py.jinja").render(constants=literals)


def _described(leaf: Leaf) -> dict[str, Any]:
    choices = leaf.choices and np.transpose(leaf.choices).tolist()
    shape = tuple(map(int, leaf.space.shape))
    return {"path": leaf.path, "shape": shape, "dtype": str(leaf.space.dtype), "choices": choices}


def _acted(interface: Interface) -> Iterator[dict[str, Any]]:
    head = output = flag = 0
    for leaf in leaves(interface.action_space):
        space, own = leaf.space, slice(head, head + leaf.size)
        heads = interface.heads[own]
        levels = [heads["kind"] == BOUNDED, *(heads[name] for name in ("low", "high", "centre", "reach"))]
        is_clipped = isinstance(space, spaces.Box) and space.dtype != np.float32
        yield _described(leaf) | {
            "outputs": (output, output + leaf.width),
            "first_flag": flag,
            "bits": isinstance(space, spaces.MultiBinary) * int(leaf.size),
            "levels": None if leaf.choices else [each.tolist() for each in levels],
            "signs": interface.mirror and _exact(interface.mirror.action_signs[own]),
            "bounds": is_clipped and [np.nan_to_num(each).ravel().tolist() for each in (space.low, space.high)],
        }
        head, output, flag = head + leaf.size, output + leaf.width, flag + _flags(leaf)


def _flags(leaf: Leaf) -> int:
    """In a mask: one for each choice, and two for each bit."""
    return leaf.width * (1 if leaf.choices else 2 * isinstance(leaf.space, spaces.MultiBinary))


def _outline(space: Any, numbers: Iterator[int]) -> Any:
    if isinstance(space, spaces.Dict):
        return "dict", {key: _outline(part, numbers) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return "tuple", [_outline(part, numbers) for part in space]
    return "leaf", next(numbers)


def _short(array: Any) -> Any:
    """Lists of the shortest decimals that give the same float32."""
    return array.astype(str).astype(np.float64).tolist()


def _exact(numbers: Any) -> Any:
    """Rounded to float32, for use in float64."""
    return np.asarray(numbers, np.float32).tolist()
