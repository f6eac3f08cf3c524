"""The baselines, by name."""

from typing import Any

import sb3_contrib
import stable_baselines3 as sb3

from neuroevo.baselines import settings
from neuroevo.baselines.baseline import Baseline
from neuroevo.tasks.task import Task


class PPO(Baseline):
    """On an env with action masks, it is sb3-contrib's MaskablePPO."""

    name, model_class, settings_class = "ppo", sb3.PPO, settings.MaskablePPO
    masked_model_class = sb3_contrib.MaskablePPO


class MaskablePPO(PPO):
    """`ppo`, refusing an env that has no action masks."""

    name = "maskableppo"

    @classmethod
    def default_settings(cls, task: Task | None = None) -> dict[str, Any]:
        return super().default_settings() | {"masks": True}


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


CLASSES: dict[str, type[Baseline]] = {each.name: each for each in (PPO, MaskablePPO, A2C, DQN, SAC, RecurrentPPO)}
