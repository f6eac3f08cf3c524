"""What is particular to NDE, NEAT, ESP, CMA-ES and ES."""

import itertools

import cmaes
import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats
from toy_envs import train

import neuroevo
from neuroevo import FitnessFunction, Layout, Network
from neuroevo.algorithms.cmaes import Distribution
from neuroevo.algorithms.compiled_random import standard_normal
from neuroevo.algorithms.neat import Ranking
from neuroevo.algorithms.neat_genomes import GENE, speciate
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import BIAS, positions_within
from neuroevo.networks.policy import Policy

CORNERS, PARITY = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([-1, 1, 1, -1])
XOR = FitnessFunction(lambda network: (4 - np.abs(network(CORNERS)[:, 0] - PARITY).sum() / 2) ** 2, inputs=2, outputs=1)
FLAT = FitnessFunction(lambda network: 1, inputs=2, outputs=1)


def policy(layout, weights):
    interface = Interface(spaces.Box(-9, 9, (layout.inputs,)), spaces.Box(-1, 1, (layout.outputs,)))
    return Policy(Network(layout, np.float32(weights)), interface, None)


@pytest.mark.parametrize(
    ("wiring", "hidden", "activation"),
    [
        ("layered", (), "tanh"),
        ("layered", (7, 5), "relu"),
        ("recurrent", (3, 6), "tanh"),
        ("cascade", (3,), "logistic"),
        ("graph", (4,), "logistic"),
    ],
)
def test_the_forward_pass_matches_one_written_from_the_connections(wiring, hidden, activation):
    layout = Layout(
        inputs=3, hidden=hidden, outputs=2, wiring=wiring, activation=activation, slope=1 + (activation == "logistic")
    )
    rng = np.random.default_rng(0)
    weights, matrix = rng.normal(0, 0.6, layout.size), np.zeros((layout.nodes, layout.nodes + 1))
    matrix[layout.connections[::-1]] = weights
    squash = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0), "logistic": lambda x: 1 / (1 + np.exp(-2 * x))}[
        activation
    ]
    together = {"graph": [sum(hidden) + 2], "cascade": [1] * (sum(hidden) + 2)}.get(wiring, [*hidden, 2])

    ours, memory, values = policy(layout, weights), None, np.zeros(layout.nodes + 1)
    values[BIAS], sums = 1, np.zeros(layout.nodes)
    for observation in rng.normal(size=(5, 3)):
        values[:3] = observation
        for first, end in itertools.pairwise(np.cumsum([3, *together])):
            sums[first:end] = matrix[first:end] @ values
            values[first:end] = squash(sums[first:end])
        action, memory = ours.predict(observation, memory)
        assert action == pytest.approx(np.tanh(sums[-2:]), abs=1e-5)


@pytest.mark.parametrize("wiring", ["layered", "recurrent", "cascade", "graph"])
def test_padding_with_idle_neurons_changes_no_bit(wiring):
    small, large = (Layout(inputs=3, hidden=(n,), outputs=2, wiring=wiring) for n in (2, 7))
    weights, padded = np.random.default_rng(0).normal(size=small.size), np.zeros(large.size)
    padded[positions_within(small, large)] = weights
    outputs = []
    for each in (policy(small, weights), policy(large, padded)):
        _, memory = each.predict([1, 2, 3])
        outputs.append(each.predict([0.1, 0, -1], memory)[0].tolist())
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("name", ["neat", "nde"])
@pytest.mark.parametrize("seed", range(3))
def test_xor_is_solved_by_growing(name, seed):
    agent = neuroevo.AGENTS[name](XOR, seed=seed)
    assert sum(agent.champion.network.layout.hidden) == 0
    agent.learn(evaluations=60_000, target_return=14)
    assert np.sign(agent.predict(CORNERS)[0][:, 0]).tolist() == PARITY.tolist()
    assert sum(agent.champion.network.layout.hidden) >= 1


def test_nde_grows_by_stagnation_or_chance_and_removes_the_worst_species():
    def species(generations, **settings):
        agent = neuroevo.NDE(FLAT, seed=0, chromosomes=4, **settings)
        return [train(agent, 1).state.species.neurons for _ in range(generations)]

    stagnating = species(9, stagnation_time=2, species_probability=0, max_species=2)
    assert stagnating == [(0,)] * 4 + [(0, 1)] * 3 + [(0, 1, 2), (0, 2)]  # The young are spared.
    assert species(2, species_probability=1, max_species=9) == [(0, 1), (0, 1, 2, 3)]
    assert species(20, species_probability=0, stagnation_time=99) == [(0,)] * 20


def test_ndes_ga_selects_on_topology():
    def sparseness(network):
        return -np.count_nonzero(network.policy.network.weights)

    agent = neuroevo.NDE(FitnessFunction(sparseness, inputs=10, outputs=2), seed=0, species_probability=0)
    assert agent.state.species.masks.all()
    assert train(agent, 80).state.species.masks[0].mean() < 0.3


def test_neat_gives_one_number_to_the_same_change_within_a_generation():
    agent = train(neuroevo.NEAT(FLAT, seed=0, add_node=1.0), 1)
    genomes = agent.state.genomes
    new = genomes.genes[genomes.genes["innovation"] >= 3]
    assert len(new) > 280
    assert len(np.unique(new[["innovation", "source", "target"]])) == 6  # Two for each of three links.
    assert agent.state.next_innovation == 9


@pytest.mark.parametrize("recurrent", [False, True])
def test_neat_genomes_stay_well_formed(recurrent):
    agent = train(neuroevo.NEAT(FLAT, seed=0, add_node=0.2, add_link=0.7, recurrent=recurrent, max_neurons=4), 40)
    genomes, loops = agent.state.genomes, 0
    assert len(genomes) == 150
    assert len(agent.state.species) > 1
    for index in range(150):
        genes = genomes[index]
        depth = dict(zip(genes["target"], genes["target_depth"], strict=True))
        assert (np.diff(genes["innovation"]) > 0).all()
        assert len(np.unique(genes[["source", "target"]])) == len(genes)
        assert len(depth) <= 5
        loops += sum(depth.get(gene["source"], 0) >= gene["target_depth"] for gene in genes)
    assert (loops > 0) == recurrent


@pytest.mark.parametrize(("threshold", "species"), [(8.49, 1), (8.51, 0)])
def test_neats_distance(threshold, species):
    genes = np.zeros(9, GENE)
    genes["innovation"], genes["weight"] = [1, 2, 4, 1, 3, 4, 6, 7, 8], [1, 9, 2, 0, 9, 4, 9, 9, 9]
    # 3 excess, 2 disjoint, and a mean weight difference of 1.5.
    assert speciate(genes, np.array([0, 3, 9]), 1, (1.0, 2.0, 1.0), threshold).tolist() == [species]


def test_neat_shares_fitness_within_species():
    ranking = Ranking.of(np.array([-4.0, -4, -4, -2, 9, -5]), np.array([0, 0, 0, 1, 2, 3]))
    offspring = neuroevo.NEAT(FLAT, population=101).algorithm._offspring(ranking, np.array([True, True, False, True]))
    assert offspring.tolist() == [25, 75, 1, 0]


@pytest.mark.parametrize("recurrent", [False, True])
def test_esp_bursts_then_removes_unneeded_neurons_then_adds_one(recurrent):
    agent = neuroevo.ESP(FLAT, seed=0, hidden=2, subpopulation=8, trials=1, stagnation=1, recurrent=recurrent)
    states = [train(agent, 1).state for _ in range(7)]
    assert [state.bursts for state in states] == [0, 0, 1, 0, 0, 1, 0]
    assert [state.best.network.layout.hidden[0] for state in states] == [2, 2, 2, 1, 1, 1, 2]
    assert np.median(np.abs(states[2].members - states[2].best.network.weights)) < 0.6


def test_the_cmaes_update_equals_the_cmaes_librarys():
    n, rng = 6, np.random.default_rng(0)
    ours, library = Distribution.around(np.ones(n), 0.7), cmaes.CMA(np.ones(n), 0.7)
    for _ in range(40):
        z = rng.standard_normal((library.population_size, n))
        points = ours.mean + ours.sigma * ours.steps(z)
        costs = (points**2 * 10.0 ** np.arange(n)).sum(axis=1)
        library.tell(list(zip(points, costs, strict=True)))
        ours = ours.updated(z[costs.argsort()], ours.steps(z)[costs.argsort()])
    assert ours.mean == pytest.approx(library.mean, rel=1e-4)
    assert ours.sigma == pytest.approx(library._sigma, rel=1e-4)
    assert pytest.approx(library._C, rel=1e-3, abs=1e-8) == ours.C


def test_cmaes_restarts_with_twice_the_population():
    agent = neuroevo.CMAES(FLAT, seed=0, population=6, patience=2)
    assert np.diff([0] + [train(agent, 1).num_evaluations for _ in range(7)]).tolist() == [6] * 3 + [12] * 3 + [24]


def test_es_fits_a_deep_network_of_thousands_of_weights():
    inputs = np.random.default_rng(0).normal(size=(32, 20))
    targets = 0.8 * np.sign(inputs[:, :1] * inputs[:, 1:2])
    task = FitnessFunction(lambda network: -np.mean((network(inputs) - targets) ** 2), inputs=20, outputs=1)
    agent = neuroevo.ES(task, seed=0, hidden=(48, 32), sigma=0.02, learning_rate=0.01).learn(
        evaluations=10_000, target_return=-0.05
    )
    assert agent.champion.network.layout.size > 2500
    assert agent.stopped_by == "target"


def test_the_compiled_normal_numbers_are_normal_and_independent():
    numbers = standard_normal(5, (1001, 199))
    assert stats.kstest(numbers.ravel(), "norm").pvalue > 0.01
    assert (numbers.std(), np.abs(numbers).max() > 4) == (pytest.approx(1, abs=0.005), True)
    for lag in (1, 32, 64):  # Neighbours, the other half of a pair, and the next pair.
        for values in (numbers.ravel(), numbers.ravel() ** 2):
            assert abs(np.corrcoef(values[lag:], values[:-lag])[0, 1]) < 0.01
    assert np.array_equal(standard_normal(5, (1, 3))[0], numbers[0, :3])
    assert not np.array_equal(standard_normal(6, (1, 3))[0], numbers[0, :3])


@pytest.mark.parametrize("wiring", ["layered", "graph"])
def test_binary_inputs_give_the_bits_of_the_same_numbers_in_a_box(wiring):
    layout = Layout(inputs=20, hidden=(5,), outputs=1, wiring=wiring)
    network = neuroevo.Network(layout, np.random.default_rng(0).normal(size=layout.size).astype(np.float32))
    sparse, dense = (
        Policy(network, Interface(observed, spaces.Box(-1, 1, (1,))), None)
        for observed in (spaces.MultiBinary(20), spaces.Box(0, 1, (20,)))
    )
    inputs = np.random.default_rng(1).random((9, 20)) < 0.2
    assert sparse.predict(inputs)[0].tolist() == dense.predict(inputs)[0].tolist()
