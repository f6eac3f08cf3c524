"""How a network meets an env: observations as flat float32 inputs, and outputs as actions."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled import Mirror
from gym_compiled.spaces import Leaf, leaves, parts_of
from neuroevo.errors import UsageError

type Space = spaces.Space[Any]

MAX_WIDTH = 2**20
"""The most inputs, or outputs, that a network may have."""

# How a head turns outputs into one number of the action.
BOUNDED, UNBOUNDED, CHOICE = range(3)
HEAD = np.dtype(
    [("kind", np.int32), ("outputs", np.int32)] + [(name, np.float32) for name in ("low", "high", "centre", "reach")]
)

_WIDEST_BOUNDED = 1e9  # Wider bounds are someone's way of writing "infinite".
_LARGEST_EXACT = 2**24  # float32 holds every whole number up to here.
_FAR = 1e4
_WHOLE_NUMBERS = frozenset({int, np.int64, np.int32, np.uint8})


def _leaves_of(space: Space) -> list[Leaf]:
    try:
        return list(leaves(space))
    except ValueError as error:
        raise UsageError(str(error)) from None


class Interface:
    """Converts between an env's spaces and a network's numbers.

    Discrete observations become one-hot inputs. A bounded action is an output's tanh, scaled to
    the bounds; an unbounded one is the output's plain sum; a discrete one is the largest output.

    Attributes:
        heads: A HEAD record for each number of a flattened action.
        origin: Subtracted from the inputs before they are rounded to float32. See `origin_for`.
        masked: Whether episodes are played with the env's action masks.
        flags: How many a mask has: one for each choice, and two for each bit. 0 if these actions cannot be masked.
        plain_shape: The shape of an observation that needs only flattening, if the space's do.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        mirror: Mirror | None = None,
        origin: NDArray[np.float64] | None = None,
        masked: bool = False,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.mirror, self.origin, self.masked = mirror, origin, masked
        is_plain = isinstance(observation_space, spaces.Box) and origin is None
        self.plain_shape = observation_space.shape if is_plain else None
        self._observed, acted = _leaves_of(observation_space), _leaves_of(action_space)
        self.inputs = sum(leaf.width for leaf in self._observed)
        self.outputs = sum(leaf.width for leaf in acted)
        for name, width in (("inputs", self.inputs), ("outputs", self.outputs)):
            if not 1 <= width <= MAX_WIDTH:
                raise UsageError(f"these spaces need {width:,} {name}; the limits are 1 and {MAX_WIDTH:,}")
        self.heads = np.concatenate([_heads(leaf) for leaf in acted])
        groups = _groups_of_flags(action_space)
        self.flags, self._first_flags = int(groups.sum()), np.cumsum(groups) - groups
        if masked:
            self._check_can_mask()
        self.decode = _decoder(action_space, 0)
        if origin is not None and not (origin.shape == (self.inputs,) and np.isfinite(origin).all()):
            raise UsageError(f"the inputs' origin needs {self.inputs} finite numbers")
        if mirror and (len(mirror.observation_signs), len(mirror.action_signs)) != (self.inputs, len(self.heads)):
            raise UsageError("the env's mirror needs one sign for each observed and each acted number")

    def __reduce__(self) -> tuple[Any, ...]:
        return Interface, (self.observation_space, self.action_space, self.mirror, self.origin, self.masked)

    def _check_can_mask(self) -> None:
        if not self.flags:
            raise UsageError(f"masks are for Discrete, MultiDiscrete and MultiBinary actions, not {self.action_space}")

    def legal(self, masks: Any, count: int) -> NDArray[np.float32]:
        """So many action masks, as rows of 0 and 1."""
        self._check_can_mask()
        try:
            is_in_parts = isinstance(masks, tuple) and count == 1  # As Gymnasium has them for MultiDiscrete.
            flags = np.asarray(np.hstack(masks) if is_in_parts else masks, np.bool_).reshape(count, self.flags)
        except ValueError, TypeError:
            raise UsageError(
                f"an action mask for {self.action_space} has {self.flags} flags, and here are not {count} such: {masks}"
            ) from None
        if not np.logical_or.reduceat(flags, self._first_flags, axis=1).all():
            raise UsageError(f"the action mask leaves no legal action: {masks}")
        return flags.astype(np.float32, order="C")

    def check_mirror(self) -> None:
        """Refuse a mirror that would negate what has no negative: an index, or an action with lopsided bounds."""
        if self.mirror is None:
            return
        observed, acted = np.array(self.mirror.observation_signs), np.array(self.mirror.action_signs)
        if (np.abs([*observed, *acted]) != 1).any():
            raise UsageError("each sign of the env's mirror must be 1 or -1")
        if not (-self.inputs <= self.mirror.pivot < self.inputs and observed[self.mirror.pivot] == -1):
            raise UsageError("the pivot of the env's mirror must be the index of an observed number that changes sign")
        if (observed[~self.continuous()] == -1).any():
            raise UsageError("the env's mirror negates a discrete observation, which has no negative")
        heads = self.heads
        highest = np.where(heads["kind"] == CHOICE, heads["low"] + heads["outputs"] - 1, heads["high"])
        if (highest != -heads["low"])[acted == -1].any():
            raise UsageError(
                f"the env's mirror negates an action, and {self.action_space} is not symmetric about 0. "
                "Number the actions from -n to n, as Discrete(3, start=-1) does, or leave mirror off"
            )

    def origin_for(self, one: Any, other: Any) -> NDArray[np.float64] | None:
        """From two observations: an origin near inputs that vary so little, for their size, that float32 blurs them."""
        first, second = self.exactly(one), self.exactly(other)
        is_far = np.abs(first) > _FAR * np.where(first == second, 1, np.abs(first - second))
        is_far &= self.continuous() & np.isfinite(first)
        if self.mirror is not None:
            is_far &= np.array(self.mirror.observation_signs) == 1
        return np.where(is_far, first, 0) if is_far.any() else None

    def exactly(self, observation: Any) -> NDArray[np.float64]:
        """One observation's inputs, in float64."""
        inputs = np.zeros(self.inputs)
        try:
            self.writer(inputs)(observation)
        except (ValueError, TypeError, LookupError) as error:
            raise UsageError(self.misfit(error)) from None
        return inputs

    def writer(self, inputs: NDArray[Any]) -> Callable[[Any], None]:
        """A quick function that puts one observation into `inputs`. For one that does not fit, see `misfit`."""
        arrays, choices, vectors = self._routes(inputs)
        cells, origin, one_hot = inputs.data, self.origin, bool(choices or vectors)

        def is_written(observation: Any) -> bool:
            """False if anything is unusual."""
            if one_hot:
                inputs.fill(0)
            for within, shape, part, near in arrays:
                if type(value := within(observation)) is not np.ndarray or value.shape != shape:
                    return False
                part[...] = value if near is None else value - near
            for within, shift, first, end in choices:
                if type(value := within(observation)) not in _WHOLE_NUMBERS or not first <= int(value) + shift < end:
                    return False
                cells[int(value) + shift] = 1
            for within, shape, places in vectors:
                value = within(observation)
                if type(value) is not np.ndarray or value.shape != shape or value.dtype.kind not in "iu":
                    return False
                for choice, (shift, first, end) in zip(value.ravel().tolist(), places, strict=False):
                    if not first <= choice + shift < end:
                        return False
                    cells[choice + shift] = 1
            return True

        def write(observation: Any) -> None:
            if not is_written(observation):
                parts = [_encode(leaf, observation, precise=True) for leaf in self._observed]
                for leaf, part in zip(self._observed, parts, strict=True):
                    if part.ndim != 1:
                        raise ValueError(f"it has shape {np.shape(leaf.within(observation))}")
                inputs[...] = np.concatenate(parts) - (0 if origin is None else origin)

        return write

    def _routes(self, inputs: NDArray[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Where each array of numbers goes in `inputs`, each `Discrete` choice, and each array of choices."""
        arrays, choices, vectors, first = [], [], [], 0
        for leaf in self._observed:
            within, shape = operator.itemgetter(*leaf.path) if len(leaf.path) == 1 else leaf.within, leaf.space.shape
            if leaf.choices is None:
                span = slice(first, first + leaf.width)
                origin = None if self.origin is None else self.origin[span].reshape(shape)
                arrays.append((within, shape, inputs[span].reshape(shape), origin))
            else:
                starts, counts = leaf.choices
                ends = first + np.cumsum(counts)
                places = np.transpose([ends - counts - starts, ends - counts, ends]).tolist()
                if shape:
                    vectors.append((within, shape, places))
                else:
                    choices.append((within, *places[0]))
            first += leaf.width
        return arrays, choices, vectors

    def misfit(self, error: Exception) -> str:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        return f"the observation is not of the space {self.observation_space}: {reason}"

    def continuous(self) -> NDArray[np.bool_]:
        """Which inputs are measurements, and not one-hot or binary."""
        flags = [isinstance(leaf.space, spaces.Box) for leaf in self._observed]
        return np.repeat(flags, [leaf.width for leaf in self._observed])

    def encode(self, observation: Any) -> NDArray[np.float32]:
        """Inputs of shape (inputs,) for one observation, or (batch, inputs) for a batch."""
        try:
            parts = [_encode(leaf, observation, self.origin is not None) for leaf in self._observed]
            inputs = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
            return inputs if self.origin is None else (inputs - self.origin).astype(np.float32)
        except (ValueError, TypeError, LookupError) as error:
            raise UsageError(
                f"the observation is not of the space {self.observation_space}, nor a batch of it: {error}"
            ) from None

    def check_fits(self, observation_space: Space, action_space: Space) -> None:
        """Refuse an env whose spaces this interface was not made for. Observed bounds may differ."""

        def outline(space: Space) -> list[Any]:
            return [(leaf.path, leaf.space.shape, leaf.width) for leaf in _leaves_of(space)]

        if outline(observation_space) != outline(self.observation_space) or action_space != self.action_space:
            raise UsageError(
                f"the agent takes {_brief(self.observation_space)} and gives {self.action_space}, "
                f"but this env gives {_brief(observation_space)} and takes {action_space}"
            )


def _groups_of_flags(space: Space) -> NDArray[np.int64]:
    """The number of flags for each number of an action."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(math.prod(space.shape), 2)
    choices = space.n if isinstance(space, spaces.Discrete) else getattr(space, "nvec", ())
    return np.ravel(choices).astype(np.int64)


def _brief(space: Space) -> str:
    return f"observations of shape {space.shape}" if isinstance(space, spaces.Box) else str(space)


def _encode(leaf: Leaf, observation: Any, precise: bool) -> NDArray[Any]:
    observation = leaf.within(observation)
    if type(observation) in _WHOLE_NUMBERS and isinstance(leaf.space, spaces.Discrete):  # Ten times as quick.
        one_hot, index = np.zeros(leaf.space.n, np.float32), int(observation) - int(leaf.space.start)
        if 0 <= index < len(one_hot):
            one_hot[index] = 1
            return one_hot
    shape, choices = leaf.space.shape, leaf.choices
    values: Any = np.asarray(observation, np.float64 if precise or choices is not None else np.float32)
    if values.shape != shape and values.shape[1:] != shape:
        raise ValueError(f"it has shape {values.shape}")
    values = values.reshape((leaf.size,) if values.shape == shape else (len(values), leaf.size))
    if choices is None:
        return values
    starts, counts = choices
    indices = values - starts
    if not ((indices >= 0) & (indices < counts) & (indices == np.rint(indices))).all():
        raise ValueError(f"{observation} is not among its choices")
    indices = indices.astype(np.int64)
    one_hot = np.zeros((*values.shape[:-1], leaf.width), np.float32)
    np.put_along_axis(one_hot, indices + np.cumsum(counts) - counts, 1, axis=-1)
    return one_hot


def _heads(leaf: Leaf) -> NDArray[np.void]:
    heads = np.zeros(leaf.size, HEAD)
    if leaf.choices is not None:
        starts, counts = leaf.choices
        if np.abs([starts, starts + counts]).max() > _LARGEST_EXACT:
            raise UsageError(f"discrete actions must lie within ±{_LARGEST_EXACT:,}: {leaf.space}")
        heads["kind"], heads["outputs"], heads["low"] = CHOICE, counts, starts
        return heads
    largest = np.finfo(np.float32).max if leaf.space.dtype.kind == "f" else _LARGEST_EXACT
    bounds = (leaf.space.low, leaf.space.high) if isinstance(leaf.space, spaces.Box) else (0, 1)
    low, high = (np.ravel(bound).astype(np.float64).clip(-largest, largest) for bound in bounds)
    bounded = high - low < min(_WIDEST_BOUNDED, largest)
    heads["kind"], heads["outputs"] = np.where(bounded, BOUNDED, UNBOUNDED), 1
    heads["low"], heads["high"] = low, high
    heads["centre"] = np.where(bounded, (low + high) / 2, np.clip(0, low, high))
    heads["reach"] = np.where(bounded, (high - low) / 2, 1)
    return heads


def _decoder(space: Any, first: int) -> Callable[[NDArray[np.float32]], Any]:
    """A function from the heads' numbers, (heads,) or (batch, heads), to a new action or batch."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = {}
        for key, part in parts_of(space):
            parts[key] = _decoder(part, first)
            first += sum(leaf.size for leaf in leaves(part))
        if isinstance(space, spaces.Tuple):
            return lambda numbers: tuple(part(numbers) for part in parts.values())
        return lambda numbers: {key: part(numbers) for key, part in parts.items()}

    shape, dtype, end = space.shape, space.dtype, first + math.prod(space.shape)
    if isinstance(space, spaces.Discrete):
        return lambda numbers: numbers[..., first].astype(dtype)[()]

    def decode(numbers: NDArray[np.float32]) -> Any:
        values = numbers[..., first:end].reshape(numbers.shape[:-1] + shape)
        if dtype == np.float32:
            return values.copy()
        values = (values if dtype.kind == "f" else np.rint(values)).astype(dtype)
        # float32 cannot hold every bound exactly.
        return np.asarray(values.clip(space.low, space.high)) if isinstance(space, spaces.Box) else np.asarray(values)

    return decode
