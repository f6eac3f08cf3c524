"""`make_vec` gives what Gymnasium's own `SyncVectorEnv` gives."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from gym_compiled.translate import TranslatedVectorEnv, Untranslatable, make_vec
from gym_compiled.translate.vector import CannotReplay


class Walk(gym.Env):
    """Now and then, in `reset` and in `step`, it does what only the real env can, and that moves its generator on."""

    observation_space = gym.spaces.Dict(place=gym.spaces.Box(-99, 99, (1,), np.float64), turn=gym.spaces.Discrete(9))
    action_space = gym.spaces.Tuple((gym.spaces.Discrete(2), gym.spaces.Box(0, 1, (1,))))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.turn = np.zeros(1), 0
        return self._moved(0), {}

    def step(self, action):
        self.turn += 1
        return self._moved(action[1] * (2 * action[0] - 1)), self.place[0], abs(self.place[0]) > 1.5, False, {}

    def _moved(self, distance):
        self.place = self.place + distance + self.np_random.random()
        if self.np_random.random() < 0.1:
            self.place -= self.np_random.wald(1, 1)
        return {"place": self.place, "turn": self.turn}


def make_walk():
    return gym.wrappers.TimeLimit(Walk(), 5)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("source", [make_walk, make_walk()], ids=["function", "instance"])
def test_every_step_is_the_real_envs_even_where_the_kernel_is_flagged(mode, source):
    ours, theirs = make_vec(source, 35, mode), SyncVectorEnv([make_walk] * 35, autoreset_mode=mode)
    theirs.action_space.seed(0)
    assert data_equivalence(ours.reset(seed=3), theirs.reset(seed=3), exact=True)
    for _ in range(25):
        actions = theirs.action_space.sample()
        (*found, info), (*expected, their_info) = ours.step(actions), theirs.step(actions)
        assert data_equivalence(found, expected, exact=True)
        ended = expected[2] | expected[3]
        for lane in np.flatnonzero(ended) if mode is AutoresetMode.SAME_STEP else ():
            assert info["final_obs"][lane] == their_info["final_obs"][lane]
        if mode is AutoresetMode.DISABLED and ended.any():
            restarted = [each.reset(options={"reset_mask": ended}) for each in (ours, theirs)]
            assert data_equivalence(*restarted, exact=True)


def test_an_episode_is_not_replayed_on_an_env_that_has_changed():
    env = make_walk()
    envs = TranslatedVectorEnv(env, 35, AutoresetMode.SAME_STEP)
    envs.reset(seed=0)
    env._max_episode_steps = 6
    with pytest.raises(CannotReplay, match="has changed"):
        envs.step((np.zeros(35, int), np.zeros((35, 1))))


def test_mistakes_get_clear_errors():
    env = make_walk()
    envs = make_vec(env, 2)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="invalid action"):
        envs.step((np.array([0, 2]), np.zeros((2, 1))))
    with pytest.raises(ValueError, match="unknown reset option"):
        envs.reset(options={"place": 1})
    env._max_episode_steps = 6
    with pytest.raises(RuntimeError, match="has been changed"):
        envs.step((np.array([0, 1]), np.zeros((2, 1))))
    with pytest.raises(RuntimeError, match="has been changed"):
        envs.reset()
    with pytest.raises(Untranslatable, match="grows"):
        make_vec("Blackjack-v1")
