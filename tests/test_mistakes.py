"""A mistake in a kernel is reported by its line, with what to write instead."""

import numpy as np
import pytest

from gym_compiled import Kernel, KernelError
from gym_compiled.jit import module_from_source

SOURCE = """
import math
import numpy as np
from gym_compiled import F64, I64, Block, Generator, clamp, draws, inline

TABLE = np.arange(3.0)

class Sail(Block):
    angle: F64

class Boat(Block):
    x: F64
    n: I64
    sail: Sail
    rng: Generator

def unmarked(x):
    return x

@inline
def inner(boat, outcome):
    {in_helper}

@inline
def outer(boat, outcome):
    inner(boat, outcome)

def step(boat, actions, outcome):
    {in_step}
"""

MISTAKES = [
    ("if boat.x > 0: boat.x = 0", "where(mask, a, b)"),
    ("while boat.x > 0: boat.x -= 1", "while any_lane(mask)"),
    ("outcome.terminated = boat.x > 0 and boat.x < 1", "(a) & (b)"),
    ("outcome.terminated = not boat.x > 0", "~(a)"),
    ("boat.x = math.sin(boat.x)", "gym_compiled.sin in its place"),
    ("boat.x = np.clip(boat.x, 0, 1)", "gym_compiled.clamp"),
    ("boat.x = np.where(boat.x > 0, 1, 2)", "gym_compiled.where"),
    ("boat.x = np.float32(boat.x)", "gym_compiled.as_float32"),
    ("boat.x = min(boat.x, 1)", "gym_compiled.minimum"),
    ("boat.x = max(boat.x)", "gym_compiled.maximum"),
    ("boat.x = np.sinc(boat.x)", "sinc cannot take (float64 lanes)"),
    ("boat.x = clamp(boat.x, 1)", "clamp cannot take (float64 lanes, 1)"),
    ("boat.x = unmarked(boat.x)", "put @inline above"),
    ("boat.x = boat.y", "no field 'y'. Its class declares x, n, sail, rng."),
    ("boat[0].sail.size = 1", "no field 'size'. Its class declares angle."),
    ("outcome.done = True", "no field 'done'. Its class declares reward, terminated"),
    ("boat.x = TABLE[boat.n]", "gather(table, index)"),
    ("boat[0].x = boat.x", "state[lane].x"),
    ("boat.x = draws.normal(boat.rng, 0, 1)", "a mask"),
]


def do_nothing(boat, observations):
    pass


def start_nothing(boat, lane, seed, episode, setup):
    pass


@pytest.mark.parametrize(("line", "advice", "in_helper"), [(*each, n % 2 == 0) for n, each in enumerate(MISTAKES)])
def test_a_mistake_gets_its_line_and_advice(line, advice, in_helper):
    helper_line, step_line = (line, "outer(boat, outcome)") if in_helper else ("pass", line)
    source = SOURCE.format(in_helper=helper_line, in_step=step_line)
    module = module_from_source(source)
    setup = np.dtype([("unused", float)])
    kernel = Kernel(state=module.Boat, setup=setup, reset=start_nothing, observe=do_nothing, step=module.step)
    with pytest.raises(KernelError) as caught:
        kernel.entry_points(1, 1)
    place, shown, explanation = str(caught.value).splitlines()
    assert place.endswith(f"{module.__file__}, line {source.splitlines().index('    ' + line) + 1}:")
    assert shown.strip() == line
    assert advice in explanation
    assert caught.value.__suppress_context__
