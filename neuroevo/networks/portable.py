"""The step of a policy evolved with gym-neuroevo, in plain array operations.

It rounds to float32 wherever training did, and adds in the same order, since a tuned controller can be sensitive to
that. `xp` has the operations: `Arrays` for NumPy, or the like for another library. `spec` describes the policy.
"""

from typing import Any

import numpy as np


class Arrays:
    """Operations on batches: the first axis has a row for each observation."""

    library: Any = np

    def cast(self, values: Any, dtype: str) -> Any:
        return np.asarray(values, dtype)

    def call(self, function: str, *arrays: Any) -> Any:
        """One of where, minimum, maximum and round."""
        return getattr(self.library, function)(*arrays)

    def join(self, parts: list[Any]) -> Any:
        return self.library.concatenate(parts, axis=1)

    def largest(self, rows: Any) -> Any:
        return rows.argmax(axis=1, keepdims=True)

    def weighted_sums(self, values: Any, weights: Any, sums: Any) -> Any:
        for column, row in zip(self.cast(values, "float64").T, self.cast(weights, "float64").T, strict=True):
            sums = fma(self, column[:, None], row, sums)
        return sums


def predict(
    xp: Any, spec: Any, layers: Any, observation: Any, state: Any, episode_start: Any, action_masks: Any
) -> tuple[Any, Any]:
    """The action and the next state, for one observation or a batch."""
    parts = []
    for leaf in spec["observed"]:
        part = observation
        for key in leaf["path"]:
            part = part[key]
        parts.append(part := xp.cast(part, "float64"))
        is_single = tuple(part.shape) == leaf["shape"]
        if not (is_single or tuple(part.shape[1:]) == leaf["shape"]):
            raise ValueError(f"expected an observation of shape {leaf['shape']}, or a batch, not {tuple(part.shape)}")
    count = 1 if is_single else part.shape[0]
    memory = xp.cast(np.zeros((count, spec["memory"])) if state is None else state[0], "float32")
    if episode_start is not None:
        memory = xp.call("where", xp.cast(episode_start, "bool").reshape((-1, 1)), xp.cast(0, "float32"), memory)
    if action_masks is not None:
        action_masks = xp.cast(action_masks, "bool").reshape((count, spec["flags"]))
    actions, memory = step(xp, spec, layers, parts, memory, action_masks)
    action = _assembled([each[0] if is_single else each for each in actions], *spec["action"])
    return action, (memory,) if spec["memory"] else None


def step(xp: Any, spec: Any, layers: Any, observed: list[Any], memory: Any, masks: Any) -> tuple[list[Any], Any]:
    """From a batch for each part of the observation, a batch for each part of the action, and the next memory."""
    inputs = xp.join([_inputs(xp, part, leaf) for part, leaf in zip(observed, spec["observed"], strict=True)])
    inputs = xp.cast(inputs - xp.cast(spec["origin"], "float64") if spec["origin"] else inputs, "float32")
    mirrored = None
    if spec["mirror"]:
        pivot, signs = spec["mirror"]
        mirrored = inputs[:, pivot : pivot + 1] < xp.cast(0, "float32")
        inputs = _reflected(xp, inputs, signs, mirrored)
    if spec["scaling"]:
        shift, scale, limit = spec["scaling"]
        inputs = _clip(xp, (inputs - xp.cast(shift, "float32")) * xp.cast(scale, "float32"), -limit, limit)

    values = xp.join([inputs, memory]) if spec["memory"] else inputs
    zeros = inputs[:, :1] * xp.cast(0, "float32")
    for (first_source, sources, first, neurons), (weights, biases) in zip(spec["spans"], layers, strict=True):
        sums = zeros + xp.cast(biases, "float32")
        sums = xp.weighted_sums(values[:, first_source : first_source + sources], weights, sums)
        if first < spec["activated_nodes"]:
            later = [values[:, first + neurons :]] if spec["memory"] else []
            values = xp.join([values[:, :first], _activated(xp, spec, sums), *later])

    outputs, actions = sums[:, neurons - spec["outputs"] :], []
    for leaf in spec["acted"]:
        own = outputs[:, slice(*leaf["outputs"])]
        numbers = _choices(xp, own, leaf, masks, mirrored) if leaf["choices"] else _levels(xp, spec, own, leaf)
        if masks is not None and leaf["bits"]:
            numbers = _legal_bits(xp, numbers, leaf, masks)
        numbers = numbers if mirrored is None else _reflected(xp, numbers, leaf["signs"], mirrored)
        numbers = numbers if "float" in leaf["dtype"] else xp.call("round", numbers)
        if leaf["bounds"]:  # float32 cannot hold every bound exactly.
            low, high = leaf["bounds"]
            numbers = _clip(xp, xp.cast(numbers, "float64"), low, high, "float64")
        actions.append(xp.cast(numbers.reshape((-1, *leaf["shape"])), leaf["dtype"]))
    return actions, values[:, spec["inputs"] :] if spec["memory"] else None


def _inputs(xp: Any, part: Any, leaf: Any) -> Any:
    numbers = xp.cast(part, "float64").reshape((-1, int(np.prod(leaf["shape"]))))
    if not leaf["choices"]:
        return numbers
    one_hot = [
        numbers[:, index : index + 1] == xp.cast(start + np.arange(count), "float64")
        for index, (start, count) in enumerate(leaf["choices"])
    ]
    return xp.cast(xp.join(one_hot), "float64")


def _activated(xp: Any, spec: Any, sums: Any) -> Any:
    if spec["relu"]:
        return xp.call("maximum", sums, xp.cast(0, "float32"))
    return fma(xp, spec["swing"], _tanh(xp, spec, sums), spec["rest"])


def _levels(xp: Any, spec: Any, sums: Any, leaf: Any) -> Any:
    is_bounded, low, high, centre, reach = leaf["levels"]
    levels = xp.call("where", xp.cast(is_bounded, "bool"), _tanh(xp, spec, sums), sums)
    return _clip(xp, fma(xp, reach, levels, centre), low, high)


def _choices(xp: Any, sums: Any, leaf: Any, masks: Any, mirrored: Any) -> Any:
    numbers, first = [], 0
    for index, (start, count) in enumerate(leaf["choices"]):
        own = sums[:, first : first + count]
        if masks is not None:
            flags = list(range(leaf["first_flag"] + first, leaf["first_flag"] + first + count))
            legal = xp.cast(masks[:, flags], "float32")
            if mirrored is not None and leaf["signs"][index] < 0:  # Each output then stands for the opposite action.
                legal = xp.call("where", mirrored, xp.cast(masks[:, flags[::-1]], "float32"), legal)
            own = xp.call("where", xp.cast(legal, "bool"), own, xp.cast(-np.inf, "float32"))
        numbers.append(xp.cast(xp.largest(own), "float32") + xp.cast(start, "float32"))
        first += count
    return xp.join(numbers)


def _legal_bits(xp: Any, bits: Any, leaf: Any, masks: Any) -> Any:
    flags = list(range(leaf["first_flag"], leaf["first_flag"] + 2 * leaf["bits"]))
    lowered = xp.call("where", masks[:, flags[1::2]], bits, xp.cast(0, "float32"))
    return xp.call("where", masks[:, flags[::2]], lowered, xp.cast(1, "float32"))


def _assembled(actions: list[Any], kind: str, parts: Any) -> Any:
    if kind == "dict":
        return {key: _assembled(actions, *part) for key, part in parts.items()}
    return tuple(_assembled(actions, *part) for part in parts) if kind == "tuple" else actions[parts]


def _reflected(xp: Any, numbers: Any, signs: Any, mirrored: Any) -> Any:
    return xp.call("where", mirrored, numbers * xp.cast(signs, "float32"), numbers)


def _clip(xp: Any, numbers: Any, low: Any, high: Any, dtype: str = "float32") -> Any:
    return xp.call("minimum", xp.call("maximum", numbers, xp.cast(low, dtype)), xp.cast(high, dtype))


def fma(xp: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, for float32 numbers, without rounding the product."""
    return xp.cast(xp.cast(a, "float64") * xp.cast(b, "float64") + xp.cast(c, "float64"), "float32")


def _tanh(xp: Any, spec: Any, sums: Any) -> Any:
    limit, above, below = spec["tanh"]
    x = _clip(xp, sums * xp.cast(spec["gain"], "float32"), -limit, limit)
    return x * _polynomial(xp, x * x, above) / _polynomial(xp, x * x, below)


def _polynomial(xp: Any, x: Any, coefficients: Any) -> Any:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = fma(xp, total, x, coefficient)
    return total
