"""The baselines' settings. Names and defaults are Stable-Baselines3's, except where said.

A new setting's default must leave training as it was: files and folders from before it are given that value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import torch
from msgspec import Meta

from neuroevo.settings import Count, Hidden, NonNegative, Positive, Probability, as_dict, widths_of

Steps = Annotated[int, Meta(ge=0, le=10**8)]
AtLeastTwo = Annotated[int, Meta(ge=2, le=10**6)]
Logarithm = Annotated[float, Meta(ge=-20, le=20)]


@dataclass(frozen=True, kw_only=True)
class Common:
    """Attributes:
    n_envs: Envs stepped side by side. An instance that cannot be copied is stepped alone, and
        `n_steps` is then multiplied to keep the rollout's size. A vector env has its own number.
    hidden, activation: SB3's `net_arch` and `activation_fn`.
    normalise, normalise_reward: `VecNormalize`'s `norm_obs` and `norm_reward`.
    anneal: Lower the learning rate linearly to zero over each `learn`.
    """

    NOT_KEYWORDS: ClassVar[tuple[str, ...]] = (
        "n_envs",
        "hidden",
        "activation",
        "normalise",
        "normalise_reward",
        "anneal",
    )
    POLICY_KEYWORDS: ClassVar[tuple[str, ...]] = ()

    n_envs: Annotated[int, Meta(ge=1, le=4096)] = 1
    hidden: Hidden = (64, 64)
    activation: Literal["tanh", "relu"] = "tanh"
    normalise: bool = True
    normalise_reward: bool = False
    anneal: bool = False
    learning_rate: Positive = 3e-4
    gamma: Probability = 0.99

    def model_keywords(self, lanes: int, remaining: Callable[[], float]) -> dict[str, Any]:
        """For so many envs. `remaining` gives the share of this `learn` that is left."""
        others = (*self.NOT_KEYWORDS, *self.POLICY_KEYWORDS)
        keywords = {name: value for name, value in as_dict(self).items() if name not in others}
        if self.anneal:
            keywords["learning_rate"] = lambda _: self.learning_rate * remaining()
        return keywords

    def policy_keywords(self) -> dict[str, Any]:
        return {
            "net_arch": list(widths_of(self.hidden)),
            "activation_fn": {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[self.activation],
            **{name: getattr(self, name) for name in self.POLICY_KEYWORDS},
        }


@dataclass(frozen=True, kw_only=True)
class Exploration:
    """Attributes:
    use_sde: For continuous actions, explore with noise that depends on the state (gSDE).
    sde_sample_freq: The steps between draws of that noise. With -1 it is drawn once a rollout.
    log_std_init: The logarithm of the noise's first size, for actions scaled to between -1 and 1.
    """

    use_sde: bool = False
    sde_sample_freq: Annotated[int, Meta(ge=-1, le=10**6)] = -1
    log_std_init: Logarithm = 0.0


@dataclass(frozen=True, kw_only=True)
class OnPolicy(Exploration, Common):
    """Eight envs and normalised rewards, as RL Zoo mostly has it."""

    POLICY_KEYWORDS: ClassVar[tuple[str, ...]] = ("log_std_init", "ortho_init")

    n_envs: Annotated[int, Meta(ge=1, le=4096)] = 8
    normalise_reward: bool = True
    ent_coef: NonNegative = 0.0
    vf_coef: NonNegative = 0.5
    max_grad_norm: Positive = 0.5
    ortho_init: bool = True
    n_steps: AtLeastTwo = 5

    def model_keywords(self, lanes: int, remaining: Callable[[], float]) -> dict[str, Any]:
        return super().model_keywords(lanes, remaining) | {"n_steps": self.n_steps * max(1, self.n_envs // lanes)}


@dataclass(frozen=True, kw_only=True)
class A2C(OnPolicy):
    learning_rate: Positive = 7e-4
    gae_lambda: Probability = 1.0
    normalize_advantage: bool = False
    use_rms_prop: bool = True


@dataclass(frozen=True, kw_only=True)
class PPO(OnPolicy):
    """SB3's rollout of 2,048 steps, gathered from eight envs because that is faster.

    Attributes:
        anneal_clip_range: Lower `clip_range` linearly to zero over each `learn`.
    """

    NOT_KEYWORDS: ClassVar[tuple[str, ...]] = (*Common.NOT_KEYWORDS, "anneal_clip_range")

    n_steps: AtLeastTwo = 256
    gae_lambda: Probability = 0.95
    batch_size: AtLeastTwo = 64
    n_epochs: Count = 10
    clip_range: Positive = 0.2
    anneal_clip_range: bool = False
    normalize_advantage: bool = True

    def model_keywords(self, lanes: int, remaining: Callable[[], float]) -> dict[str, Any]:
        keywords = super().model_keywords(lanes, remaining)
        # SB3 cuts a batch down to the rollout too, but with a warning.
        keywords["batch_size"] = min(self.batch_size, keywords["n_steps"] * lanes)
        if self.anneal_clip_range:
            keywords["clip_range"] = lambda _: self.clip_range * remaining()
        return keywords


@dataclass(frozen=True, kw_only=True)
class MaskablePPO(PPO):
    """Attributes:
    masks: Take only the actions that the env's masks allow, as sb3-contrib's MaskablePPO. By default, if it has any.
    """

    NOT_KEYWORDS: ClassVar[tuple[str, ...]] = (*PPO.NOT_KEYWORDS, "masks")
    _FOR_CONTINUOUS_ACTIONS: ClassVar = ("use_sde", "sde_sample_freq", "log_std_init")

    masks: bool = False

    def model_keywords(self, lanes: int, remaining: Callable[[], float]) -> dict[str, Any]:
        return self._taken(super().model_keywords(lanes, remaining))

    def policy_keywords(self) -> dict[str, Any]:
        return self._taken(super().policy_keywords())

    def _taken(self, keywords: dict[str, Any]) -> dict[str, Any]:
        unknown = self._FOR_CONTINUOUS_ACTIONS if self.masks else ()
        return {name: value for name, value in keywords.items() if name not in unknown}


@dataclass(frozen=True, kw_only=True)
class RecurrentPPO(PPO):
    POLICY_KEYWORDS: ClassVar[tuple[str, ...]] = (*PPO.POLICY_KEYWORDS, "lstm_hidden_size", "enable_critic_lstm")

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

    def model_keywords(self, lanes: int, remaining: Callable[[], float]) -> dict[str, Any]:
        """A vector env with more lanes than `n_envs` must not mean fewer updates for each step."""
        steps = self.gradient_steps * (max(1, round(lanes / self.n_envs)) if self.gradient_steps > 0 else 1)
        return super().model_keywords(lanes, remaining) | {"gradient_steps": steps}


@dataclass(frozen=True, kw_only=True)
class SAC(Exploration, OffPolicy):
    """`log_std_init` and `use_expln` count only with `use_sde`."""

    POLICY_KEYWORDS: ClassVar[tuple[str, ...]] = ("log_std_init", "use_expln")

    hidden: Hidden = (256, 256)
    batch_size: Count = 256
    tau: Probability = 0.005
    train_freq: Count = 1
    target_update_interval: Count = 1
    ent_coef: NonNegative | Literal["auto"] = "auto"
    log_std_init: Logarithm = -3.0
    use_expln: bool = False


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
