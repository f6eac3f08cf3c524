"""Other people's envs: their slips, their seeds, their generators and their spaces."""

import random
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import joblib
import numpy as np
import pytest
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from toy_envs import AnySpaces, Sign, fingerprint, globals_now, quick, small, train

import neuroevo
from gym_compiled import Mirror, SuccessTest
from neuroevo import UsageError

LEARNERS = {"es": lambda env, **more: small("es", env, **more), "ppo": lambda env, **more: quick("ppo", env, **more)}
each_learner = pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)


class ArrayReward(Sign):
    def reward(self, action):
        return np.array([super().reward(action)])


class NoOptions(Sign):
    def reset(self, seed=None):
        return super().reset(seed=seed)


class RaggedInfo(Sign):
    def step(self, action):
        return *super().step(action)[:4], {"contacts": np.zeros(self.steps % 4), "hit": self.x[0] > 0 or None}


@each_learner
@pytest.mark.parametrize("kind", [ArrayReward, NoOptions, RaggedInfo])
def test_harmless_slips_change_nothing(make, kind):
    ours, clean = (neuroevo.evaluate(make(env).learn(300), episodes=5) for env in (kind, Sign))
    assert ours.tolist() == clean.tolist()


class OldReset(Sign):
    def reset(self):
        return super().reset()[0]


class BareObservation(Sign):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class FourValues(Sign):
    def step(self, action):
        return *super().step(action)[:3], {}


class TwoRewards(Sign):
    def reward(self, action):
        return np.ones(2)


class Shrinking(Sign):
    def step(self, action):
        observation, *rest = super().step(action)
        return observation[:1], *rest


@each_learner
@pytest.mark.parametrize(
    ("env", "message"),
    [
        (OldReset, "reset takes no seed"),
        (BareObservation, r"must return \(observation, info\)"),
        (FourValues, "four values, which is the old Gym API"),
        (lambda: gym.wrappers.TransformReward(FourValues(), abs), "four values"),
        (TwoRewards, "one number as its reward"),
        (Shrinking, r"it has shape \(1,\)"),
    ],
)
def test_other_slips_are_named(make, env, message):
    with pytest.raises(UsageError, match=message):
        make(env).learn(300)


def limited(check):
    class Limited(Sign):
        seeds = []  # noqa: RUF012

        def reset(self, *, seed=None, options=None):
            check(seed or 0)
            self.seeds.append(seed)
            return super().reset(seed=seed)

    return Limited


def asserts_32_bits(seed):
    assert seed < 2**32


@each_learner
@pytest.mark.parametrize(
    ("check", "lowest"), [(np.int32, 2**30), (asserts_32_bits, 2**31), (lambda seed: struct.pack("I", seed), 2**31)]
)
def test_envs_with_narrow_seeds_train(make, check, lowest):
    kind = limited(check)
    make(kind).learn(300)
    assert lowest <= min(filter(None, kind.seeds)) <= max(filter(None, kind.seeds)) < 2 * lowest


def test_an_env_with_few_seeds_is_told_what_to_do_and_another_fault_is_not_blamed_on_them():
    with pytest.raises(UsageError, match="modulo"):
        small("es", limited(np.int16))
    with pytest.raises(ZeroDivisionError):
        small("es", limited(lambda seed: 1 / 0))


class FromNumpy(Sign):
    def draw(self):
        return np.random.uniform(-1, 1, 2).astype(np.float32)  # noqa: NPY002


class RarelyFromRandom(Sign):
    def reward(self, action):
        return super().reward(action) + (random.random() if self.x[1] > 0.99 else 0)


class MazeFromNumpy(Sign):
    def __init__(self):
        self.bonus = np.random.random()  # noqa: NPY002

    def reward(self, action):
        return super().reward(action) + self.bonus


@pytest.mark.parametrize("kind", [FromNumpy, RarelyFromRandom, MazeFromNumpy])
def test_a_seed_fixes_an_env_that_uses_global_generators(kind):
    runs = []
    for threads in (1, 1, 2):
        random.random(), np.random.random()  # noqa: NPY002
        before = globals_now()
        agent = train(small("es", kind, threads=threads), 3)
        runs.append((fingerprint(agent), neuroevo.evaluate(agent, episodes=30).tolist()))
        assert globals_now() == before
    assert runs[0] == runs[1] == runs[2]


def test_a_baseline_is_scored_repeatably_on_such_an_env():
    agent = quick("ppo", FromNumpy).learn(256)
    assert neuroevo.evaluate(agent, episodes=20).tolist()[5:] == neuroevo.evaluate(agent, episodes=15, seed=5).tolist()


class Slow(Sign):
    def step(self, action):
        time.sleep(0)  # Lets another thread in.
        return super().step(action)


def test_calls_from_threads_give_the_same_as_in_turn():
    env = Slow()
    agent = train(small("es", env), 2)
    calls = [
        *(lambda seed=seed: neuroevo.evaluate(agent, episodes=20, seed=seed).tolist() for seed in (0, 50)),
        *(lambda seed=seed: fingerprint(train(small("hill", env, seed), 5)) for seed in (0, 1)),
        *(lambda seed=seed: quick("ppo", Sign, seed).learn(512).status.fitness for seed in (0, 1)),
        lambda: fingerprint(train(small("hill", FromNumpy), 5)),
    ]
    with ThreadPoolExecutor(len(calls)) as pool:
        assert list(pool.map(lambda call: call(), calls)) == [call() for call in calls]


def test_workers_inside_the_users_own_joblib_threads():
    def run(threads):
        return fingerprint(train(small("es", Slow, threads=threads), 2))

    assert joblib.Parallel(2, prefer="threads")(joblib.delayed(run)(n) for n in (2, 1)) == [run(1)] * 2


def test_an_error_in_a_step_says_where_it_was():
    class Broken(Sign):
        def reward(self, action):
            return 1 / (3 - self.steps)

    with pytest.raises(ZeroDivisionError) as error:
        neuroevo.evaluate(small("es", Sign), Broken, seed=7)
    assert error.value.__notes__ == ["This was at step 4 of Broken's episode with seed 7."]


def measured(offset, unit):
    class Measured(Sign):
        observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)

        def observe(self):
            return offset + unit * super().observe().astype(np.float64)

    return Measured


@pytest.mark.parametrize(("offset", "unit"), [(5e6, 5), (1.7e9, 1), (1, 1e-9), (0, 1e-7)])
def test_inputs_in_any_unit_are_learnt(offset, unit, tmp_path):
    env = measured(offset, unit)
    neuroevo.CMAES(env, seed=0, hidden=0).learn(15_000).save(tmp_path / "es.npz")
    quick("ppo", env, learning_rate=0.03, n_epochs=4).learn(2500).save(tmp_path / "ppo.npz")
    for name in ("es", "ppo"):
        assert neuroevo.evaluate(neuroevo.load(tmp_path / f"{name}.npz"), env, 30).mean() > 8.5, name  # Chance is 5.

    agent, exported = neuroevo.load(tmp_path / "es.npz"), {}
    agent.export(tmp_path / "policy.py")
    exec((tmp_path / "policy.py").read_text("utf-8"), exported)
    observations = [env().reset(seed=seed)[0] for seed in range(20)]
    assert [exported["Policy"]().act(each) for each in observations] == agent.predict(observations)[0].tolist()


def test_a_baseline_learns_alike_whatever_the_actions_unit():
    def dial(low, high):
        class Dial(Sign):
            action_space = spaces.Box(low, high, (1,))

            def reward(self, action):
                return 1 - abs((action[0] - low) / (high - low) * 2 - 1 - 0.5 * self.x[0])

        return neuroevo.evaluate(quick("ppo", Dial).learn(512), episodes=5)

    assert dial(280, 320) == pytest.approx(dial(-1, 1), abs=1e-3)


def test_sac_takes_an_action_that_cannot_vary():
    env = AnySpaces(spaces.Box(-1, 1, (1,)), spaces.Box(np.float32([2, -1]), np.float32([2, 1])))
    assert quick("sac", env).learn(256).predict(np.zeros(1))[0][0] == 2


def test_dqn_refuses_nan():
    with pytest.raises(UsageError, match="NaN"):
        quick("dqn", Sign).predict(np.array([np.nan, 0]))


@each_learner
def test_unsigned_discrete_observations(make):
    observed = spaces.Tuple([spaces.Discrete(3, start=1, dtype=np.uint8), spaces.MultiDiscrete([2, 3], np.uint64)])
    agent = make(AnySpaces(observed, spaces.Discrete(2))).learn(100)
    inputs = agent.interface.encode((np.uint8(3), np.array([0, 1], np.uint64)))
    assert inputs.tolist() == [0, 0, 1, 1, 0, 0, 1, 0]
    with pytest.raises(UsageError, match="not among its choices"):
        agent.predict((1.5, np.zeros(2)))


def test_a_model_that_takes_masks_is_scored_with_them():
    class Masked(Sign):
        def action_masks(self):
            return np.array([self.x[1] > 0, self.x[1] <= 0])

        def reward(self, action):
            return float(self.action_masks()[action])

    assert neuroevo.evaluate(MaskablePPO("MlpPolicy", Masked(), seed=0), Masked, 3).tolist() == [10] * 3


@pytest.mark.parametrize(
    ("acted", "is_symmetric"),
    [(spaces.Discrete(2), False), (spaces.Box(0, 1, (1,)), False), (spaces.Discrete(3, start=-1), True)],
)
def test_a_mirror_may_negate_only_what_has_a_negative(acted, is_symmetric):
    env = AnySpaces(spaces.Box(-1, 1, (1,)), acted)
    env.mirror = Mirror(observation_signs=(-1,), action_signs=(-1,), pivot=0)
    if is_symmetric:
        agent = train(small("es", env, mirror=True), 1)
        assert agent.predict([0.5])[0] == -agent.predict([-0.5])[0]
    else:
        with pytest.raises(UsageError, match="not symmetric about 0"):
            small("es", env, mirror=True)


@pytest.mark.parametrize("name", neuroevo.AGENTS)
def test_an_env_that_terminates_after_its_success_test_is_solved(name):
    class Brief(Sign):
        success_tests = (SuccessTest(name="half", starts=[{}], steps=5, passes_needed=1),)
        stop_when_solved = True

    assert small(name, Brief).learn(10_000).stopped_by == "solved"


def test_a_fitness_function_may_have_unbounded_outputs():
    xs = np.linspace(-1, 1, 9)[:, None]
    task = neuroevo.FitnessFunction(lambda net: -np.abs(net(xs) - 3 * xs).max(), inputs=1, outputs=1, bounds=None)
    assert neuroevo.CMAES(task, seed=0, hidden=0).learn(evaluations=600).predict([2.0])[0] == pytest.approx(6, abs=0.01)
