"""Spaces as plain data, for the saved file."""

from typing import Any

import numpy as np
from gymnasium import spaces

from neuroevo.networks.interface import Space


def describe_space(space: Space) -> dict[str, Any]:
    match space:
        case spaces.Box():
            return {"kind": "Box", "low": space.low, "high": space.high}
        case spaces.Discrete():
            return {"kind": "Discrete", "n": space.n, "start": space.start, "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            return {"kind": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"kind": "MultiBinary", "n": space.n}
        case spaces.Tuple():
            return {"kind": "Tuple", "parts": [describe_space(part) for part in space]}
        case spaces.Dict():
            return {"kind": "Dict", "parts": [[key, describe_space(part)] for key, part in space.items()]}
    raise TypeError(f"cannot describe {space}")


def space_from(described: dict[str, Any]) -> Space:
    match described:
        case {"kind": "Box", "low": np.ndarray() as low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype.type)
        case {"kind": "Discrete", "n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"kind": "MultiDiscrete", "nvec": np.ndarray() as nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, nvec.dtype.type, start=start)
        case {"kind": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"kind": "Tuple", "parts": parts}:
            return spaces.Tuple(map(space_from, parts))
        case {"kind": "Dict", "parts": parts}:
            return spaces.Dict([(key, space_from(part)) for key, part in parts])
    raise ValueError(described)
