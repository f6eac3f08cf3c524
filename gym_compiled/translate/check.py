"""Stage 5: comparing a kernel with the env that it was translated from."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled.batch import Batch, advance
from gym_compiled.lanes import LANES
from gym_compiled.spaces import Flattener, Leaf

if TYPE_CHECKING:
    from gym_compiled.translate.translation import Translation

_ROUNDING = 1e-5  # Of a number's size, or of 1 if it is smaller. Some envs compute in float32.
_GROWTH = 100  # In chaos, a difference may grow by this much in a step,
_DIVERGED = 1e-4  # and past this, the two episodes have gone their own ways.
_HOLDS = (1, 1, 3, 10)  # For how many steps each lane in turn keeps an action.


def observed_numbers(batch: Batch) -> NDArray[Any]:
    """Each episode's flattened observation, unrounded and with no one-hot rows."""
    rows = batch.blocks["observation"]
    return rows.transpose(0, 2, 1).reshape(len(rows) * LANES, -1)[: len(batch.rewards)]


def varied_actions(actions: Flattener, steps: int, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Numbers of shape (steps, count, size), such as an agent might give."""
    numbers = np.concatenate([_varied(leaf, (steps, count, leaf.size), rng) for leaf in actions.leaves], axis=-1)
    holds = np.resize(_HOLDS, count)
    return numbers[np.arange(steps)[:, None] // holds * holds, np.arange(count)]


def _varied(leaf: Leaf, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float64]:
    if leaf.choices is not None:
        return (leaf.choices[0] + rng.integers(0, leaf.choices[1], shape)).astype(np.float64)
    low, high = (np.ravel(getattr(leaf.space, name, end)).astype(np.float64) for name, end in (("low", 0), ("high", 1)))
    centre = np.clip(0, low, high)
    near_low, near_high = np.where(low > -1e9, low, centre - 2), np.where(high < 1e9, high, centre + 2)
    numbers = np.clip(near_low + rng.uniform(-0.1, 1.1, shape) * (near_high - near_low), low, high)
    return (numbers if leaf.space.dtype.kind == "f" else np.rint(numbers)).astype(leaf.space.dtype).astype(np.float64)


def first_mismatch(translation: Translation, seeds: Sequence[int], steps: int, episodes: int) -> str | None:
    """Later `episodes` of a seed begin with an unseeded reset, and so need the earlier ones to have agreed."""
    count, seeds = len(seeds), [int(seed) for seed in seeds]
    batch, rng = translation.batch(count, translation.time_limit), np.random.default_rng(seeds)
    batch.episodes["seed"], batch.episodes["number"] = seeds, -1
    actions = [varied_actions(translation.actions, steps, count, rng) for _ in range(episodes)]
    played = [_on_kernel(batch, each) for each in actions]
    flagged = 0
    for lane, seed in enumerate(seeds):
        for episode in range(episodes):
            found, is_flagged = _until_the_end(played[episode][:, lane])
            flagged += is_flagged and episode == 0
            problem, has_diverged = _compare(translation, None if episode else seed, actions[episode][:, lane], found)
            if problem:
                return f"with seed {seed}{f' and {episode} more resets' * bool(episode)}, {problem}"
            if is_flagged or has_diverged:
                break
    if flagged == count:
        flagged_step = max(len(_until_the_end(played[0][:, 0])[0]), 1)
        lines = _lines_of_last_step(translation, seeds[0], actions[0][:flagged_step, 0])
        met = [each for each in translation.flags if (each.file, each.line) in lines] or translation.flags
        causes = "; ".join(map(str, met[:3])) or "a reward that is NaN, or a loop that does not end"
        return f"every episode that was tried needs the real env, for {'one of these' if met[1:] else 'this'}: {causes}"
    return None


def _lines_of_last_step(translation: Translation, seed: int, actions: NDArray[np.float64]) -> set[tuple[str, int]]:
    """The files and lines that the env runs for the last action. With only one, those of `reset` count too."""
    lines: set[tuple[str, int]] = set()
    numbered, outer_tracer = enumerate(actions), sys.gettrace()

    def note(frame: Any, event: str, argument: Any) -> Any:
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        return note

    def act(observation: Any) -> Any:
        step, numbers = next(numbered)
        if step:
            lines.clear()
        return translation.actions.unflatten(numbers)

    sys.settrace(note)
    try:
        _on_env(translation, seed, act, len(actions))
    finally:
        sys.settrace(outer_tracer)
    return lines


def mismatch_with(translation: Translation, seed: int, act: Callable[[Any], Any], steps: int) -> str | None:
    actions = []

    def recording(observation: Any) -> Any:
        action = act(observation)
        actions.append(translation.actions.flatten(action))
        return action

    rows, failure = _on_env(translation, seed, recording, steps)
    batch = translation.one_lane
    batch.episodes["seed"], batch.episodes["number"] = seed, -1
    taken = np.reshape(actions, (len(actions), 1, translation.action_size))
    found, is_flagged = _until_the_end(_on_kernel(batch, taken)[:, 0])
    problem, _ = _judge(rows[: len(found)], None if is_flagged else failure, found)
    return problem and f"with seed {seed}, {problem}"


def _until_the_end(found: NDArray[np.float64]) -> tuple[NDArray[np.float64], bool]:
    """One lane's rows up to the end of its episode, or up to its being flagged, and whether it was."""
    found = found[: 1 + np.argmax(np.append(found[:-1, -2:].any(axis=1) | np.isnan(found[:-1, -3]), True))]
    if not np.isnan(found[-1, -3]):
        return found, False
    return found[: len(found) - 1 if len(found) > 2 else 0], True  # A first step's flag may be `reset`'s.


def _on_kernel(batch: Batch, actions: NDArray[np.float64]) -> NDArray[np.float64]:
    """For the reset and each step, each lane's observed numbers, reward, terminated and truncated."""
    batch.restart(np.ones(len(batch.rewards), np.bool_))
    batch.rewards[...] = 0
    rows = np.empty((len(actions) + 1, len(batch.rewards), observed_numbers(batch).shape[1] + 3))
    observed, live = batch.blocks["observation"].transpose(0, 2, 1), batch.blocks["live"]
    ended = np.zeros(len(batch.rewards), np.bool_)
    for step, row in enumerate(rows):
        has_ended = False
        if step:
            batch.actions[...] = actions[step - 1]
            has_ended = advance(batch.address, False) > 0
        row[:, :-3] = observed.reshape(-1, observed.shape[2])[: len(row)]
        row[:, -3], row[:, -2], row[:, -1] = batch.rewards, batch.terminated, batch.truncated
        if has_ended:
            ended |= batch.terminated | batch.truncated
            live.flat[np.flatnonzero(ended)] = False  # A lane past its time limit must draw no more.
            if ended.all():
                break
    return rows[: step + 1]


def _on_env(
    translation: Translation, seed: int | None, act: Callable[[Any], Any], steps: int
) -> tuple[list[list[float]], str | None]:
    """Rows like the kernel's, and what the env raised, if it did."""
    env, flatten, rows = translation.env, translation.observations.flatten, list[list[float]]()
    try:
        observation = env.reset(seed=seed)[0]
        rows.append([*flatten(observation).tolist(), 0.0, False, False])
        while len(rows) <= steps and not any(rows[-1][-2:]):
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            rows.append([*flatten(observation).tolist(), float(reward), bool(terminated), bool(truncated)])
    except Exception as raised:
        return rows, f"the env raises {raised!r} {_when(len(rows))}, and the kernel does not"
    return rows, None


def _compare(
    translation: Translation, seed: int | None, actions: NDArray[np.float64], found: NDArray[np.float64]
) -> tuple[str | None, bool]:
    if not len(found):
        return None, False
    each = map(translation.actions.unflatten, actions)
    return _judge(*_on_env(translation, seed, lambda _: next(each), len(found) - 1), found)


def _judge(rows: list[list[float]], failure: str | None, found: NDArray[np.float64]) -> tuple[str | None, bool]:
    """What the env does otherwise than the kernel did, and whether rounding has carried them apart."""
    if any(len(row) != found.shape[1] for row in rows):
        return "the env gives an observation that does not have the shape of its space", False
    expected, found = np.reshape(rows, (len(rows), found.shape[1])), found[: len(rows)]
    errors = differences(expected, found)
    worst = 0.0
    for step, error in enumerate(errors.max(axis=1).tolist()):
        if error > max(_ROUNDING, _GROWTH * worst):
            column = int(errors[step].argmax())
            name = {1: "truncated", 2: "terminated", 3: "the reward"}.get(
                found.shape[1] - column, f"observed number {column}"
            )
            return (
                f"{name} is {expected[step, column]:.9g} {_when(step)}, but {found[step, column]:.9g} in the kernel",
                False,
            )
        worst = max(worst, error)
        if worst > _DIVERGED:
            return None, True
    return failure, False


def differences(expected: NDArray[Any], found: NDArray[Any]) -> NDArray[np.float64]:
    """As a share of each number's size, or of 1 if that is more."""
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(np.abs(expected - found) / np.maximum(1, np.abs(expected)), nan=np.inf)
    return np.where((expected == found) | (np.isnan(expected) & np.isnan(found)), 0, errors)


def _when(step: int) -> str:
    return f"at step {step}" if step else "after reset"
