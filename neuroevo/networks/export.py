"""A policy as a Python file that needs only NumPy."""

import pprint
from typing import Any

import jinja2
import numpy as np
from gymnasium import spaces

from gym_compiled.maths import TANH_COEFFICIENTS, TANH_SATURATION
from gym_compiled.spaces import leaves
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import CLIP


def as_python(policy: Policy, description: str) -> str:
    layout, interface, scaling = policy.network.layout, policy.interface, policy.scaling
    mirror, layers = interface.mirror, []
    for layer in layout.layers:
        end = layer.first_weight + layer.neurons * (layer.sources + layout.bias)
        matrix = policy.network.weights[layer.first_weight : end].reshape(layer.neurons, -1)
        biases = matrix[:, -1] if layout.bias else np.zeros(layer.neurons, np.float32)
        layers.append((layer.first_source, layer.first_neuron, _short(matrix[:, : layer.sources]), _short(biases)))
    constants = {
        "DESCRIPTION": description,
        "OBSERVED": [
            (leaf.path, leaf.choices and tuple(part.tolist() for part in leaf.choices))
            for leaf in leaves(interface.observation_space)
        ],
        "ORIGIN": 0.0 if interface.origin is None else interface.origin.tolist(),
        "MIRROR": mirror and (mirror.pivot, mirror.observation_signs, mirror.action_signs),
        "SCALING": scaling and (_short(scaling.shift), _short(scaling.scale), CLIP),
        "NODES": layout.nodes,
        "OUTPUTS": layout.outputs,
        "RELU": layout.activation == "relu",
        "NEURON": layout.neuron,
        "TANH": (TANH_SATURATION, *TANH_COEFFICIENTS),
        "HEADS": interface.heads.tolist(),
        "ACTION": _outline(interface.action_space),
        "LAYERS": layers,
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader("neuroevo.networks", "."), keep_trailing_newline=True)
    # Everything goes in as a literal, so no name or key of the user's can become code.
    literals = {
        name: pprint.pformat(value, width=96, compact=True, sort_dicts=False) for name, value in constants.items()
    }
    return templates.get_template("exported.py.jinja").render(constants=literals)


def _short(array: Any) -> Any:
    """Lists of the shortest decimals that give the same float32."""
    return array.astype(str).astype(np.float64).tolist()


def _outline(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return "dict", {key: _outline(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return "tuple", [_outline(part) for part in space]
    # float32 cannot hold every bound exactly, so other precisions are clipped again.
    is_clipped = isinstance(space, spaces.Box) and space.dtype != np.float32
    bounds = [np.nan_to_num(each).tolist() for each in (space.low, space.high)] if is_clipped else None
    return "array", (space.shape, str(space.dtype), bounds)
