"""Starting from another agent's policy."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import SMALL, Steer, fingerprint, small, train

import neuroevo
from neuroevo import Champion, Layout, Network, UsageError
from neuroevo.networks.interface import Interface
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling

STEER = Interface(Steer.observation_space, Steer.action_space)
SCALING = Scaling(np.float32([0.5, 50]), np.float32([2, 1]))
OBSERVATIONS = np.float32([[x, 50.5] for x in np.random.default_rng(0).normal(size=8)])


def random_policy(**shape):
    layout = Layout(inputs=2, outputs=1, **shape)
    weights = np.random.default_rng(1).normal(0, 0.5, layout.size).astype(np.float32)
    return Policy(Network(layout, weights), STEER, SCALING)


def started(name, init, env="Steer-v0", **settings):
    short = {key: value for key, value in SMALL.get(name, {}).items() if key != "hidden"}
    return neuroevo.AGENTS[name](env, seed=0, init=init, compile=False, **short | settings)


def actions_of(agent, observations=OBSERVATIONS):
    state, actions = None, []
    for observation in observations:
        action, state = agent.predict(observation, state)
        actions.append(action.tolist())
    return actions


SHAPES = {
    "linear": {"hidden": (), "bias": False},
    "narrow": {"hidden": (2,)},
    "deep relu": {"hidden": (3, 2), "activation": "relu"},
    "recurrent": {"hidden": (2,), "wiring": "recurrent"},
    "cascade": {"hidden": (3,), "wiring": "cascade", "activation": "logistic", "slope": 4.9},
    "graph": {"hidden": (2,), "wiring": "graph"},
}
REFUSED = {"esp": {"linear", "deep relu", "cascade", "graph"}, "neat": {"deep relu", "recurrent"}, "nde": {"recurrent"}}


@pytest.mark.parametrize("name", neuroevo.AGENTS)
def test_an_agent_acts_as_its_source_or_says_why_it_cannot(name):
    for kind, shape in SHAPES.items():
        source = random_policy(**shape)
        if kind in REFUSED.get(name, ()):
            with pytest.raises(UsageError, match=r"cannot start from the policy in init: it"):
                started(name, source)
        else:
            assert actions_of(started(name, source)) == actions_of(source), kind


@pytest.mark.parametrize("name", neuroevo.AGENTS)
def test_the_search_goes_on_from_the_source_under_its_scaling_and_resumes_exactly(name, tmp_path):
    """Fitness is the distance from a target near the source, where no search from scratch comes so soon."""
    source, seen = random_policy(hidden=(2,)), []
    target = np.array(actions_of(source)) + 0.01

    class Imitate(Steer):
        def reset(self, *, seed=None, options=None):
            self.index = 0
            return OBSERVATIONS[0], {}

        def step(self, action):
            seen.append(error := abs(float(action[0]) - target[self.index, 0]))
            self.index += 1
            return OBSERVATIONS[self.index], -error, self.index == 3, False, {}

    agent = started(name, source, lambda: Imitate(noise=0))
    fitnesses = [train(agent, 1).status.fitness for _ in range(3)]
    assert -0.030001 <= fitnesses[0] <= fitnesses[1] <= fitnesses[2]
    assert np.median(seen) < np.abs(target[:3]).mean() / 2  # What a blank network would miss by, halved.
    assert len(set(seen)) > 3
    assert agent.policy.scaling.is_like(SCALING)
    agent.save(tmp_path / "agent.npz")
    unbroken = fingerprint(train(agent, 4))
    assert fingerprint(train(neuroevo.load(tmp_path / "agent.npz", lambda: Imitate(noise=0)), 4)) == unbroken


@pytest.mark.parametrize("name", ["cmaes", "es", "ars", "auto"])
@pytest.mark.parametrize("noise", [0, 1])
def test_the_source_stays_champion_against_worse_challengers(name, noise):
    layout = Layout(inputs=2, hidden=(), outputs=1)
    best = Policy(Network(layout, np.float32([-3.2, 0, 0])), STEER, None)
    wild = {"auto": {}, "cmaes": {"sigma": 50.0}}.get(name, {"learning_rate": 50.0})
    agent = train(started(name, best, lambda: gym.make("Steer-v0", noise=noise), **wild), 1)
    assert neuroevo.evaluate(agent, episodes=5).mean() > neuroevo.evaluate(best, agent.task, 5).mean() - 0.1


def test_auto_starts_afresh_later_and_its_file_still_opens(tmp_path):
    agent = started("auto", random_policy(**SHAPES["cascade"]), lambda: Steer(noise=0), max_episode_steps=1)
    agent.learn(10**6, lambda agent: agent.state.start.number == 0)
    assert agent.state.challenger.network.layout == Layout(inputs=2, hidden=(), outputs=1)
    agent.save(tmp_path / "auto.npz")
    assert actions_of(neuroevo.load(tmp_path / "auto.npz")) == actions_of(agent)


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("es", "deep relu", {"hidden": (5, 4), "recurrent": True}),
        ("esp", "recurrent", {"hidden": 4}),
        ("cmaes", "graph", {"hidden": 5}),
        ("neat", "linear", {"recurrent": True, "bias": True}),
    ],
)
def test_a_larger_network_holds_a_smaller(name, kind, settings):
    source = random_policy(**SHAPES[kind])
    agent = started(name, source, **settings)
    assert agent.policy.network.layout.size > source.network.layout.size
    assert actions_of(agent) == actions_of(source)


def test_spare_neurons_listen_so_that_they_can_become_useful():
    (into, _), (out_of, _) = started("es", random_policy(hidden=(2,)), hidden=4).policy.network.matrices()
    assert into.all()
    assert (out_of != 0).tolist() == [[True, True, False, False]]


@pytest.mark.parametrize(
    ("name", "kind", "settings", "reason"),
    [
        ("es", "narrow", {"hidden": 1}, "hidden=2, .* hidden=1, has too few neurons"),
        ("es", "linear", {"hidden": 4}, "no hidden neurons, .* lacks some of its links"),
        ("es", "narrow", {"activation": "relu"}, "neurons are tanh, and this agent's are relu"),
        ("es", "narrow", {"output_biases": (1,)}, "leave out output_biases"),
        ("hill", "narrow", {"bias": False}, "it has biases"),
        ("auto", "recurrent", {"recurrent": False}, "it has memory"),
        ("ars", "narrow", {"normalise": False}, "for normalised inputs"),
        ("ars", "narrow", {"mirror": True}, "it has mirror=False"),
        ("neat", "cascade", {"slope": 1}, "slope 4.9"),
        ("nde", "cascade", {"max_neurons": 2}, "too few neurons"),
        ("nde", "narrow", {"recurrent": True}, "lacks some of its links"),
        ("es", "narrow", {"env": "CartPole-v1"}, r"it takes observations of shape \(2,\)"),
    ],
)
def test_what_cannot_be_held_is_refused_with_the_reason(name, kind, settings, reason):
    with pytest.raises(UsageError, match=reason):
        started(name, random_policy(**SHAPES[kind]), **settings)


def test_a_source_must_be_an_evolved_policy(tmp_path):
    for init, reason in [(np.zeros(3), "not a ndarray"), (tmp_path / "none.npz", "cannot read")]:
        with pytest.raises(UsageError, match=reason):
            started("es", init)


def test_the_shipped_controller_brings_its_mirror_and_overrides_the_preset():
    source = neuroevo.pretrained("SimpleRace-full-v0")
    agent = neuroevo.ES("SimpleRace-full-v0", init=source, sigma=0.07)
    wanted = {"hidden": 32, "activation": "tanh", "mirror": True, "sigma": 0.07}
    assert {name: agent.settings[name] for name in wanted} == wanted
    observations = [source.task.env.reset(seed=seed)[0] for seed in range(10)]
    assert actions_of(agent, observations) == actions_of(source, observations)


def test_a_source_that_passes_the_success_tests_is_not_traded_for_a_fitter_one_that_might_not():
    source = neuroevo.pretrained("DoublePole-damping-v0")
    agent = train(neuroevo.CMAES("DoublePole-damping-v0", seed=0, init=source), 5)
    assert (agent.solved, agent.status.generation, agent.status.fitness) == (True, 1, source.status.fitness)
    assert (agent.policy.network.weights == source.policy.network.weights).all()


def test_what_a_wrapper_has_learnt_comes_along():
    def make():
        return gym.wrappers.NormalizeObservation(gym.make("Steer-v0"))

    source = train(small("hill", make), 2)
    assert started("es", source, make).task.env.obs_rms.mean == pytest.approx(source.task.env.obs_rms.mean)


def test_the_origin_comes_along():
    source = Policy(
        random_policy(hidden=()).network, Interface(*started("es", None).task.spaces(), None, np.ones(2)), None
    )
    assert actions_of(started("es", source)) == actions_of(source)


@dataclass(frozen=True)
class Still:
    champion: Champion


@pytest.mark.parametrize("listens", [True, False])
def test_your_own_algorithm_takes_init_or_is_refused(listens):
    @dataclass(frozen=True, kw_only=True)
    class Idle(neuroevo.Algorithm):
        hidden: int = 9

        def start(self, search) -> Still:
            layout = search.layout(self.hidden)
            zeros = Network(layout, np.zeros(layout.size))
            return Still(Champion(search.initial(zeros) if listens else zeros))

        def advance(self, state, search):
            return state

    own, source = type("Own", (neuroevo.Agent,), {"name": "own", "algorithm_class": Idle}), random_policy(hidden=(2,))
    if listens:
        assert actions_of(own("Steer-v0", init=source)) == actions_of(source)
    else:
        with pytest.raises(UsageError, match=r"search\.initial"):
            own("Steer-v0", init=source)


def test_the_source_is_part_of_the_runs_identity(cli, tmp_path):
    for seed in (0, 1):
        train(small("es", "Steer-v0", seed), 1).save(tmp_path / f"{seed}/agent.npz")
    command = "train Steer-v0 --agent hill --no-compile --out run --evaluations"
    assert "Started from es on Steer-v0 after" in cli(f"{command} 2 --init 0")[2]
    assert "Finished after 3" in cli(f"{command} 3 --resume --init 0/agent.npz")[1]
    assert "Finished after 4" in cli(f"{command} 4 --resume")[1]
    assert "another run, with init" in cli(f"{command} 5 --resume --init 1")[2]
    assert "Started from es" in cli("evaluate run --episodes 1")[1]

    run, checkpoint = neuroevo.load(tmp_path / "run/agent.npz"), neuroevo.Checkpoint(tmp_path / "run/agent.npz")
    assert checkpoint.obstacle(run) is None
    for init in (None, tmp_path / "1"):
        assert checkpoint.obstacle(train(started("hill", init, **run.settings), 9)).startswith("init ")


def test_a_comparison_refuses_a_head_start(tmp_path):
    agents = [{"name": "es", "settings": {"init": "agent.npz"}}]
    with pytest.raises(UsageError, match="init cannot be used in a comparison"):
        neuroevo.compare("Steer-v0", agents=agents, seeds=1, timesteps=10, out=tmp_path / "out")
