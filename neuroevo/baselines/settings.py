"""The baselines' settings. Names and defaults are Stable-Baselines3's, except where said."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import torch
from msgspec import Meta

from neuroevo.settings import Count, Hidden, NonNegative, Positive, Probability, as_dict, widths_of

Steps = Annotated[int, Meta(ge=0, le=10**8)]
AtLeastTwo = Annotated[int, Meta(ge=2, le=10**6)]


@dataclass(frozen=True, kw_only=True)
class Common:
    """Attributes:
    n_envs: Envs stepped side by side. An instance that cannot be copied is stepped alone, and
        `n_steps` is then multiplied to keep the rollout's size.
    hidden, activation: SB3's `net_arch` and `activation_fn`.
    normalise, normalise_reward: `VecNormalize`'s `norm_obs` and `norm_reward`.
    anneal: Lower the learning rate linearly to zero over each `learn`.
    """

    NOT_KEYWORDS: ClassVar = ("n_envs", "hidden", "activation", "normalise", "normalise_reward", "anneal")
    POLICY_KEYWORDS: ClassVar[tuple[str, ...]] = ()

    n_envs: Annotated[int, Meta(ge=1, le=4096)] = 1
    hidden: Hidden = (64, 64)
    activation: Literal["tanh", "relu"] = "tanh"
    normalise: bool = True
    normalise_reward: bool = False
    anneal: bool = False
    learning_rate: Positive = 3e-4
    gamma: Probability = 0.99

    def model_keywords(self) -> dict[str, Any]:
        others = (*self.NOT_KEYWORDS, *self.POLICY_KEYWORDS)
        return {name: value for name, value in as_dict(self).items() if name not in others}

    def policy_keywords(self) -> dict[str, Any]:
        return {
            "net_arch": list(widths_of(self.hidden)),
            "activation_fn": {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[self.activation],
            **{name: getattr(self, name) for name in self.POLICY_KEYWORDS},
        }


@dataclass(frozen=True, kw_only=True)
class OnPolicy(Common):
    """Eight envs and normalised rewards, as RL Zoo mostly has it."""

    POLICY_KEYWORDS: ClassVar[tuple[str, ...]] = ("log_std_init",)

    n_envs: Annotated[int, Meta(ge=1, le=4096)] = 8
    normalise_reward: bool = True
    ent_coef: NonNegative = 0.0
    vf_coef: NonNegative = 0.5
    max_grad_norm: Positive = 0.5
    log_std_init: Annotated[float, Meta(ge=-20, le=20)] = 0.0


@dataclass(frozen=True, kw_only=True)
class A2C(OnPolicy):
    learning_rate: Positive = 7e-4
    n_steps: AtLeastTwo = 5
    gae_lambda: Probability = 1.0


@dataclass(frozen=True, kw_only=True)
class PPO(OnPolicy):
    """SB3's rollout of 2,048 steps, gathered from eight envs because that is faster."""

    n_steps: AtLeastTwo = 256
    gae_lambda: Probability = 0.95
    batch_size: AtLeastTwo = 64
    n_epochs: Count = 10
    clip_range: Positive = 0.2


@dataclass(frozen=True, kw_only=True)
class RecurrentPPO(PPO):
    POLICY_KEYWORDS: ClassVar[tuple[str, ...]] = ("log_std_init", "lstm_hidden_size", "enable_critic_lstm")

    n_steps: AtLeastTwo = 128
    batch_size: AtLeastTwo = 128
    lstm_hidden_size: Annotated[int, Meta(ge=1, le=4096)] = 256
    enable_critic_lstm: bool = True


@dataclass(frozen=True, kw_only=True)
class OffPolicy(Common):
    activation: Literal["tanh", "relu"] = "relu"
    buffer_size: Annotated[int, Meta(ge=1, le=10**8)] = 1_000_000
    learning_starts: Steps = 100
    gradient_steps: Annotated[int, Meta(ge=-1, le=10**6)] = 1


@dataclass(frozen=True, kw_only=True)
class SAC(OffPolicy):
    hidden: Hidden = (256, 256)
    batch_size: Count = 256
    tau: Probability = 0.005
    train_freq: Count = 1
    target_update_interval: Count = 1


@dataclass(frozen=True, kw_only=True)
class DQN(OffPolicy):
    """`exploration_fraction` is a share of the budget, in whatever unit that is."""

    learning_rate: Positive = 1e-4
    batch_size: Count = 32
    tau: Probability = 1.0
    train_freq: Count = 4
    target_update_interval: Count = 10_000
    exploration_fraction: Annotated[float, Meta(gt=0, le=1)] = 0.1
    exploration_final_eps: Probability = 0.05
