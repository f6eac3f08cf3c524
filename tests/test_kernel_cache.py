"""The cache of compiled code: it goes by what was compiled in, and survives what happens to files."""

import logging
import os
import pickle
import shutil
import sys
import types
from pathlib import Path

import gymnasium as gym
import numba
import pytest

import gym_compiled
from gym_compiled import KernelEnv, folders
from gym_compiled.ingredients import Ingredients
from gym_compiled.jit import compiled, module_from_source

KERNEL = """
import numpy as np
from gym_compiled import F32, Block, Kernel

class State(Block):
    x: F32

def reset(state, lane, seed, episode, setup):
    state[lane].x = {}

def observe(state, observations):
    observations[0] = state.x

def step(state, actions, outcome):
    pass

KERNEL = Kernel(state=State, setup=np.dtype([("unused", "f8")]), reset=reset, observe=observe, step=step)
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def env_of(kernel):
    return KernelEnv(kernel, gym.spaces.Box(-99, 99, (1,)), gym.spaces.Discrete(2))


def test_a_generated_kernel_can_be_read_and_sent_to_a_process_that_finds_it_cached(cache, python, tmp_path):
    module = module_from_source(KERNEL.format(7))
    assert module is module_from_source(KERNEL.format(7))
    assert Path(module.__file__).read_text("utf-8") == KERNEL.format(7)
    assert env_of(module.KERNEL).reset()[0] == 7
    (tmp_path / "kernel").write_bytes(pickle.dumps(module.KERNEL))
    Path(module.__file__).write_text("raise SystemExit(1)", "utf-8")
    load = """
import logging, pickle
logging.basicConfig(level=logging.INFO)
pickle.load(open("kernel", "rb")).entry_points(1, 1)
"""
    assert "compiling" not in python("-c", load, NUMBA_CACHE_DIR=str(cache)).stderr
    assert Path(module.__file__).read_text("utf-8") == KERNEL.format(7)


def test_a_generated_kernel_needs_no_writable_folder(cache):
    cache.write_text("A file, where a folder is needed.", "utf-8")
    assert env_of(module_from_source(KERNEL.format(8)).KERNEL).reset()[0] == 8


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other cache folders")
def test_generated_files_go_to_the_users_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert Path(module_from_source("HOME = True").__file__).is_relative_to(tmp_path / "numba")


def test_only_the_newest_generated_files_are_kept(cache, monkeypatch):
    monkeypatch.setattr(folders, "KEPT_FILES", 3)
    for number in range(6):
        module_from_source(f"NUMBER = {number}")
    assert len(list(cache.rglob("*.py"))) == 3


PREAMBLE = """
import collections, enum, math, numba, numba.experimental, numba.extending, numpy as np
import settings
from gym_compiled import helper, inline
from settings import GAIN
"""

# Each `read` gives settings.GAIN, as it was when the text was run.
WAYS_TO_READ = {
    "global": "def read(): return GAIN",
    "module attribute": "def read(): return settings.GAIN",
    "module passed on": "@helper\ndef gain(of): return of.GAIN\ndef read(): return gain(settings)",
    "closure": "def make(gain): return lambda: gain\nread = make(GAIN)",
    "default": "@inline\ndef gain(value=GAIN): return value\ndef read(): return gain()",
    "long array": "TABLE = np.zeros(5000); TABLE[2500] = GAIN\ndef read(): return TABLE[2500]",
    "named tuple": "P = collections.namedtuple('P', 'a b' if GAIN == 2 else 'b a')(2, 3)\ndef read(): return P.a",
    "enum": "Level = enum.IntEnum('Level', {'HIGH': GAIN})\ndef read(): return Level.HIGH.value",
    "inner function": "def read():\n    def inner(): return GAIN\n    return inner()",
    "njit": "@numba.njit\ndef gain(): return GAIN\n@helper\ndef middle(): return gain()\ndef read(): return middle()",
    "overload": "def gain(): pass\nnumba.extending.overload(gain)(lambda: lambda: GAIN)\ndef read(): return gain()",
    "code": "exec(f'@inline\\ndef gain(): return {GAIN}')\ndef read(): return gain()",
}


@pytest.fixture
def settings(monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", types.ModuleType("settings"))
    return sys.modules["settings"]


def run(text, file):
    file.write_text(text, "utf-8")
    scope = {"__name__": __name__}
    exec(compile(text, file, "exec"), scope)
    return scope


@pytest.mark.parametrize("way", WAYS_TO_READ)
def test_the_cache_goes_by_the_values_compiled_in(way, settings, cache, tmp_path, caplog):
    caplog.set_level(logging.INFO, "gym_compiled.jit")
    for settings.GAIN in (2, 3, 2, 3):
        assert compiled(run(PREAMBLE + WAYS_TO_READ[way], tmp_path / "user.py")["read"])() == settings.GAIN
    assert len(caplog.records) == 2


@pytest.mark.parametrize(
    "text",
    [
        "@numba.extending.intrinsic\ndef gain(_): return GAIN\ndef read(): return gain()",
        "@numba.vectorize\ndef gain(x): return GAIN\ndef read(): return gain(1)",
        "@numba.extending.overload_method(numba.types.Array, 'gained')\ndef _(x): return lambda x: GAIN\n"
        "def read(x): return x.gained()",
        "@numba.experimental.jitclass({'x': numba.f4 if GAIN == 2 else numba.f8})\nclass Box:\n"
        "    def __init__(self): self.x = 0.1\ndef read(): return Box().x",
    ],
    ids=["intrinsic", "ufunc", "method", "jitclass"],
)
def test_numbas_other_kinds_of_callee_are_ingredients(text, settings, tmp_path):
    def digest(gain):
        scope["GAIN"] = settings.GAIN = gain
        return Ingredients((run(PREAMBLE + text, tmp_path / "user.py") if "jitclass" in text else scope)["read"]).digest

    settings.GAIN = 2
    scope = run(PREAMBLE + text, tmp_path / "user.py")
    assert digest(2) == digest(2) != digest(3)


def test_a_variable_that_only_shares_a_fields_name_is_no_ingredient(tmp_path):
    scope = run("reward = 1\ndef step(outcome): outcome.reward += 1", tmp_path / "user.py")
    before = Ingredients(scope["step"]).digest
    scope["reward"] = 2
    assert Ingredients(scope["step"]).digest == before


def test_a_constant_that_changes_in_a_process_reaches_the_envs_made_after(settings, cache, tmp_path):
    helpers = "@numba.njit\ndef inner(): return settings.GAIN\n@helper\ndef outer(): return inner()\n"
    settings.GAIN = 2
    kernel = run(PREAMBLE + helpers + KERNEL.format("outer()"), tmp_path / "user.py")["KERNEL"]
    before = env_of(kernel)
    settings.GAIN = 3
    assert [env.reset()[0] for env in (before, env_of(kernel))] == [2, 3]


SWEEP = """
import logging, sys
from gym_compiled.jit import callbacks, helper
import ctypes, numba
logging.basicConfig(level=logging.INFO)

def make(gain):
    @helper
    def fill(out):
        out[0] = gain
        if out[1]:  # Never, but it makes this too large for LLVM to merge into its caller.
            print(out[1], out[1], out[1], out[1], out[1], out[1], out[1], out[1])

    def write(out):
        fill(out)
        fill(out)
    return write

for gain in sys.argv[1:]:
    [address] = callbacks(make(int(gain)), (numba.types.CPointer(numba.int64),))
    out = (ctypes.c_int64 * 2)()
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(ctypes.addressof(out))
    print(out[0])
"""


def test_versions_from_two_processes_run_side_by_side_until_the_compiler_is_edited(python, tmp_path):
    (tmp_path / "sweep.py").write_text(SWEEP, "utf-8")
    copy = shutil.copytree(Path(gym_compiled.__file__).parent, tmp_path / "gym_compiled")
    for gain in "23":
        python("sweep.py", gain)
    both = python("sweep.py", 2, 3)
    assert (both.stdout.split(), both.stderr) == (["2", "3"], "")
    with (copy / "lanes.py").open("a", encoding="utf-8") as file:
        file.write("# Edited.\n")
    assert "compiling" in python("sweep.py", 2).stderr


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[: len(old) // 2], lambda old: old[:999] + bytes(99) + old[1098:]]
)
def test_a_damaged_file_is_compiled_again_and_mended(damage, cache, tmp_path, caplog):
    caplog.set_level(logging.INFO, "gym_compiled.jit")
    read = run("def read(): return 5", tmp_path / "user.py")["read"]
    compiled(read)()
    [file] = cache.rglob("*.compiled")
    file.write_bytes(damage(file.read_bytes()))
    assert [compiled(read)(), compiled(read)()] == [5, 5]
    assert len(caplog.records) == 2


def test_no_cache_folder_need_be_writable(cache, tmp_path, monkeypatch):
    def refuse(self):  # File permissions do not bind root.
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    assert compiled(run("def read(): return 5", tmp_path / "user.py")["read"])() == 5
    assert not cache.exists()


def test_the_files_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "KEPT_FILES", 2)
    for age, name in enumerate("ab"):
        folders.store(tmp_path / f"{name}.compiled", b"code")
        os.utime(tmp_path / f"{name}.compiled", (age, age))
    (tmp_path / "other.pyc").touch()
    folders.fetch(tmp_path / "a.compiled")
    folders.store(tmp_path / "c.compiled", b"code")
    assert sorted(file.stem for file in tmp_path.iterdir()) == ["a", "c", "other"]


@pytest.mark.parametrize(
    ("imports", "draw", "named"),
    [
        ("", "np.random.normal()", "reset uses np.random.normal"),
        ("import random", "random.random()", "reset uses random.random"),
        ("from random import gauss", "gauss(0, 1)", "reset uses gauss"),
        ("import numpy\nrng = numpy.random.default_rng()", "rng.normal()", "reset uses rng"),
        (
            "from numpy.random import rand\nimport numba\n@numba.njit\ndef noise(): return rand()",
            "noise()",
            "noise uses rand",
        ),
    ],
)
def test_random_numbers_that_ignore_the_seed_are_refused(imports, draw, named, tmp_path):
    with pytest.raises(ValueError, match=rf"^{named}, .*gym_compiled\.uniform"):
        env_of(run(imports + KERNEL.format(draw), tmp_path / "user.py")["KERNEL"])
