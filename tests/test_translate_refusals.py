"""What a kernel could get wrong is refused, and a change to what it was read from is noticed. Little is compiled."""

import importlib
import linecache
import pickle
import subprocess
import sys

import gymnasium as gym
import pytest
from gymnasium import wrappers
from translate_tools import PRELUDE, assert_same, small_env

from gym_compiled.translate import Untranslatable, translate


def refusal(env):
    env.reset(seed=0)
    with pytest.raises(Untranslatable) as raised:
        translate(env)
    return raised.value


@pytest.mark.parametrize(
    ("init", "reset", "step", "words"),
    [
        ("self.count = 0", "pass", "self.count += 1", "`count` outlasts"),
        ("self.count = 0", "pass", "self.count = self.count + 1", "`count` outlasts"),
        ("self.count = 0", "self.count += 1", "pass", "`count` outlasts"),
        ("self.won = False", "pass", "if rng.random() < 1e-9: self.won = True", "`won` outlasts"),
        ("self.level = 0", "if rng.random() < 1e-9: self.level = 1", "pass", "`level` outlasts"),
        ("self.last = 0", "pass", "action, self.last = self.last, action", "`last` outlasts"),
        ("self.log = []", "pass", "self.log.append(action)", "`log` outlasts"),
        ("self.seen = set()", "pass", "self.seen.add(1)", "`seen` outlasts"),
        ("self.visits = {}", "pass", "self.visits[0] = self.visits.get(0, 0) + 1", "`visits` outlasts"),
        ("self.heat = np.zeros(4)", "self.heat[:3] = 0", "self.heat[action] += 1", "`heat` outlasts"),
        ("self.start = np.zeros(2)", "self.at = self.start", "self.at += 1", "`start` outlasts"),
        ("self.n = 0", "pass", "if action == 3: print(); self.n += 1", "`n` outlasts"),
        ("self.n = 0", "pass", "if action == 3:\n with np.printoptions(): pass\n self.n += 1", "`n` outlasts"),
        ("self.n = 0", "pass", "if action == 3:\n for k in {1, int(action)}: self.n += k", "`n` outlasts"),
        ("self.n = 0", "pass", "if action == 3: (lambda: [*{1, int(action)}])(); self.n += 1", "`n` outlasts"),
        ("self.n = 0", "pass", "if action == 3: vars(self).update(n=1)", "could go unseen"),
        ("self.top = [0]", "pass", "if action == 3: bisect.insort_left(self.top, 1)", "may change `top`"),
        ("pass", "pass", "action = (np.eye(2).T * action).ravel('K')", "order in memory"),
        ("pass", "pass", "m = rng.random((2, 3)).T * 2; m.ravel()[0] = 1", "order in memory"),
        ("pass", "pass", "m = np.zeros_like(np.eye(2).T); m.reshape(4)[0] = 1", "order in memory"),
        ("pass", "pass", "m = np.eye(3)[:, [0, 2]]; f = m.ravel(); m += 1; action = f[0]", "order in memory"),
        ("pass", "self.m = np.ones((2, 2), order='F')", "self.m = self.m + 1\nself.m.ravel()[0] = 1", "order in"),
        ("pass", "self.v = np.ones(2)", "self.v.ravel()[0] = 1\nself.v = rng.random(4)[::2]", "order in memory"),
        ("pass", "pass", "a = [e for e in (1, 2) if e != action]\nfor _ in zip(a, 'xy'): a[-1] = 0", "while zip"),
        ("pass", "self.rng = random.Random(seed)", "pass", "use self.np_random"),
        ("pass", "pass", "global COUNT; COUNT = 1", "`COUNT` is global"),
        ("pass", "LOG.clear()", "LOG.append(1)", "`LOG` is global"),
        ("pass", "pass", "type(self).count = 1", "belongs to a class"),
        ("pass", "pass", "print(action)", "a call to print"),
        ("pass", "pass", "if action == 3: action = np.random.rand()", "use self.np_random"),
        ("pass", "self.x = random.random()", "pass", "use self.np_random"),
        ("self.rng = np.random.default_rng(0)", "pass", "self.rng.random()", "use self.np_random"),
        ("pass", "pass", "self.action_space.sample()", "use self.np_random"),
        ("pass", "pass", "action = time.time()", "the time"),
        ("pass", "pass", "action = np.i0(action / 2)", "np.i0"),
        ("pass", "pass", "action = [each for each in {int(action), 9}][0]", "order of a set"),
        ("pass", "pass", "action = sum(rng.random() * each for each in {int(action), 9})", "order of a set"),
        ("pass", "pass", "a = [1, 2]; action = sum(a.pop() * each for each in {int(action), 9})", "order of a set"),
        ("pass", "pass", "action = (np.ones(2000) * action).sum()", "too large"),
        ("pass", "pass", "for i in range(99):\n for j in range(99): action = math.sin(action + i * j)", "too large"),
    ],
)
def test_refusals_name_the_cause_and_the_line(init, reset, step, words):
    error = refusal(small_env(f"{step}\nreturn action", reset, init, before="LOG = []\n"))
    assert words in error.construct
    assert str(error) == f"{error.file}:{error.line}: {error.construct}"
    line = linecache.getline(error.file, error.line).strip()
    assert line in f"{reset}\n{step}" or "sample" in step
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: wrappers.NormalizeObservation(gym.make("CartPole-v1")), "outlasts"),
        (lambda: wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1")), "outlasts"),
        (lambda: gym.make("Blackjack-v1"), "a list that grows"),
    ],
)
def test_gymnasiums_envs_and_wrappers_that_are_refused(make, words):
    assert words in refusal(make()).construct


def test_the_causes_of_flags_are_ones_that_can_happen():
    env = small_env("self.seen.append(rng.random())\nreturn max(self.seen)", "self.seen = []")
    assert "a list in `seen` that grows" in translate(env).flags[0].construct


def test_the_flag_that_every_episode_met_is_named():
    step = "self.t += 1\nif rng.random() < 1e-9:\n input()\nif self.t == 3:\n print(end='')\nreturn 0"
    problem = translate(small_env(step, "self.t = 0")).mismatch(range(2))
    assert "a call to print" in problem
    assert "input" not in problem


def test_an_env_that_draws_for_a_person_is_refused():
    env = gym.make("CartPole-v1", render_mode="human")
    with pytest.raises(Untranslatable, match="human"):
        translate(env)


def test_translating_leaves_the_env_as_it_was():
    env = gym.make("Acrobot-v1")
    env.reset(seed=0)
    before = pickle.dumps(env)
    translate(env)
    assert pickle.dumps(env) == before


CONFIGURED = {
    "before": "GAIN = 2.0\ndef scaled(x, by=1): return x * by\ndef adder(n): return lambda x: x + n\n",
    "init": """
        self.config, self.weights, self.names = collections.UserDict(), np.ones(4), {"a": [1, 2]}
        self.config.mass, self.add, self.buffer, type(self).bias = 1.5, adder(1), np.zeros(2), 3
    """,
    "reset": "self.x = self.buffer[0] = rng.random()",
    "step": """
        self.x += self.add(scaled(GAIN)) * self.config.mass * self.weights[action] + self.names["a"][1] + self.bias
        self.buffer[0] += 1
        return self.x, self.buffer
    """,
}


@pytest.mark.parametrize(
    "change",
    [
        "env.config.mass = 2.5",
        "env.weights[3] = 0",
        "env.buffer[1] = 1",
        "env.names['a'][1] = 2.0",
        "env.bias = 4",
        "type(env).bias = 4",
        "GAIN = 3.0",
        "scaled.__defaults__ = (2,)",
        "scaled.__code__ = (lambda x, by: x).__code__",
        "env.add.__closure__[0].cell_contents = 2",
        "env.advance = lambda action, rng: 0",
        "env.action_space = spaces.Discrete(2)",
        "whole.env = gym.Wrapper(env)",
        "whole._max_episode_steps = 9",
    ],
)
def test_a_change_is_noticed_and_playing_is_no_change(change):
    env = small_env(**CONFIGURED | {"before": f"{CONFIGURED['before']}# {change}\n"})
    whole = wrappers.TimeLimit(env, 5)
    translation = translate(whole)
    whole.reset(seed=1)
    whole.step(1)
    env.config.mass = float("1.5")  # Another object, with the same value.
    assert translation.is_current()
    exec(f"global GAIN; {change}", vars(sys.modules[type(env).__module__]), {"env": env, "whole": whole})
    assert not translation.is_current()


def test_a_curriculum_is_compiled_twice_at_most():
    env = small_env("self.x += action * self.pace\nreturn self.x", "self.x = self.pace", "self.pace = 0.3")
    sources = []
    for env.pace in (0.3, 0.4, 0.5, 0.6):
        sources.append(translate(env).source)
    assert "0.3" in sources[0]
    assert sources[1] == sources[2] == sources[3]
    assert_same(env, tolerance=0)


def test_a_change_to_a_kernels_setup_is_noticed():
    env = wrappers.ClipReward(gym.make("gym_simplerace:SimpleRace-standard-v0"), 0, 1)
    translation = translate(env)
    assert all(translation.is_current() for _ in range(20))
    env.unwrapped.opponent = "none"
    assert not translation.is_current()


def test_an_edited_file_is_not_taken_for_the_code_that_is_running(tmp_path, monkeypatch):
    text = PRELUDE + "def wrap(env): return gym.wrappers.TransformReward(env, [lambda r: r + 7.5, lambda r: r][0])\n"
    (file := tmp_path / "edited_wrapper.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module = importlib.import_module("edited_wrapper")
    file.write_text(text.replace("7.5", "8.25"))
    assert "has changed since it was imported" in refusal(module.wrap(gym.make("CartPole-v1"))).construct
    assert "8.25" in translate(importlib.reload(module).wrap(gym.make("CartPole-v1"))).source


def test_code_from_a_notebooks_cell_is_translated():
    cell = "import math\ndef shaped(reward):\n    return math.exp(reward)\n"
    linecache.cache["<cell>"] = (len(cell), None, cell.splitlines(keepends=True), "<cell>")
    names = {}
    for statement in ("import math", cell.replace("import math", "")):  # A notebook compiles each alone.
        exec(compile(statement, "<cell>", "exec"), names)
    assert "exp(" in translate(wrappers.TransformReward(gym.make("Pendulum-v1"), names["shaped"])).source


def test_mismatch_describes_a_disagreement_and_forgives_chaos():
    env = small_env(
        "self.x = 3.99 * math.sin(self.x) * (1 - self.x) + self.push\nself.x %= 1\nreturn self.x",
        "self.x = rng.random()",
        "self.push = 0.125",
    )
    translation = translate(env)
    assert translation.mismatch(range(16), steps=300) is None
    env.push = 0.126
    assert "with seed 4, observed number 0 is" in translation.mismatch([4])
    env.push = None
    assert "the env raises TypeError" in translation.mismatch([4])


def test_the_translator_is_imported_only_when_asked_for_and_reads_a_command_line():
    code = """import sys, gym_compiled, gymnasium as gym
assert "gym_compiled.translate" not in sys.modules
from gym_compiled.translate import translate
assert "7.5" in translate(gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda r: r + 7.5)).source
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
