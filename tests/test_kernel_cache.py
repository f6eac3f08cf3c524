"""The cache of compiled code: it goes by what was compiled in, and survives what happens to files."""

import pickle
from pathlib import Path

import gymnasium as gym
import numba
import pytest

from gym_compiled import KernelEnv, folders
from gym_compiled.jit import module_from_source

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
    python("-c", load, NUMBA_CACHE_DIR=str(cache))
    assert Path(module.__file__).read_text("utf-8") == KERNEL.format(7)


def test_a_generated_kernel_needs_no_writable_folder(cache):
    cache.write_text("A file, where a folder is needed.", "utf-8")
    assert env_of(module_from_source(KERNEL.format(8)).KERNEL).reset()[0] == 8


def test_only_the_newest_generated_files_are_kept(cache, monkeypatch):
    monkeypatch.setattr(folders, "KEPT_FILES", 3)
    for number in range(6):
        module_from_source(f"NUMBER = {number}")
    assert len(list(cache.rglob("*.py"))) == 3
