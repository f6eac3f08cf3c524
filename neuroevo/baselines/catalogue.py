"""The baselines, by name."""

import sb3_contrib
import stable_baselines3 as sb3

from neuroevo.baselines import settings
from neuroevo.baselines.baseline import Baseline


class PPO(Baseline):
    name, model_class, settings_class = "ppo", sb3.PPO, settings.PPO


class A2C(Baseline):
    name, model_class, settings_class = "a2c", sb3.A2C, settings.A2C


class DQN(Baseline):
    name, model_class, settings_class = "dqn", sb3.DQN, settings.DQN
    action_spaces = ("Discrete",)


class SAC(Baseline):
    name, model_class, settings_class = "sac", sb3.SAC, settings.SAC
    action_spaces = ("Box",)


class RecurrentPPO(Baseline):
    name, model_class, settings_class = ("recurrentppo", sb3_contrib.RecurrentPPO, settings.RecurrentPPO)
    policy_name = "MlpLstmPolicy"


CLASSES: dict[str, type[Baseline]] = {each.name: each for each in (PPO, A2C, DQN, SAC, RecurrentPPO)}
