"""Each rule of ES, CMA-ES, NDE, NEAT and ESP, against values worked out by hand or from its paper."""

import dataclasses
import itertools

import numpy as np
import pytest
from scripted_search import ScriptedSearch

from neuroevo import Champion, Network
from neuroevo.algorithms.cmaes import CMAES
from neuroevo.algorithms.es import ES
from neuroevo.algorithms.es_parts import Ascent
from neuroevo.algorithms.esp import ESP
from neuroevo.algorithms.nde import NDE
from neuroevo.algorithms.nde_operators import breed, differential_trials
from neuroevo.algorithms.nde_species import assembled
from neuroevo.algorithms.neat import NEAT, Ranking
from neuroevo.algorithms.neat_genomes import GENE, Genomes
from neuroevo.algorithms.neat_operators import COPY, NO_FATHER, reproduce


def in_turn(*scores):
    """A fitness function that gives these scores, and then the last for ever."""
    scores = itertools.chain(scores, itertools.repeat(scores[-1]))
    return lambda weights: next(scores)


def test_es_takes_adams_steps_along_the_ranked_differences_of_its_pairs():
    algorithm, search = ES(hidden=0, pairs=3, sigma=0.5, learning_rate=0.1, weight_decay=0.3), ScriptedSearch()
    state = algorithm.start(search)
    centre, mean, mean_square = state.centre.weights.astype(float), 0, 0
    for step in (1, 2, 3):
        search.function = in_turn(900, 0, 4, 5, 7, 2)  # The differences 900, -1 and 5 rank 3, 1 and 2.
        state = search.advance(algorithm, state)
        plus, minus = search.evaluated[-1][0::2], search.evaluated[-1][1::2]
        assert (plus + minus) / 2 == pytest.approx(np.tile(centre, (3, 1)), abs=1e-5)
        gradient = np.array([3, -1, 2]) / 3 @ ((plus - centre) / 0.5) / 3
        mean, mean_square = 0.9 * mean + 0.1 * gradient, 0.999 * mean_square + 0.001 * gradient**2
        centre = 0.97 * centre + 0.1 * mean / (1 - 0.9**step) / np.sqrt(mean_square / (1 - 0.999**step))
        assert state.centre.weights == pytest.approx(centre, abs=1e-5)
    assert search.calls == ["evaluate in pairs"] * 3


def test_es_anneals_sigma_and_its_rate_and_then_holds_them():
    class Steady(ES):
        def ascent(self, gradient, state, step):
            return Ascent(np.ones_like(gradient), state.momentum, state.squares)

    settings = {"sigma": 2, "final_sigma": 0.5, "learning_rate": 1, "final_rate": 0.2, "anneal_generations": 2}
    algorithm, search = Steady(hidden=0, pairs=2000, weight_decay=0, **settings), ScriptedSearch(lambda each: each[0])
    states = [algorithm.start(search)]
    for _ in range(3):
        states.append(search.advance(algorithm, states[-1]))
    assert np.diff([state.centre.weights[0] for state in states]) == pytest.approx([0.6, 0.2, 0.2])
    assert [each.std(axis=0).mean() for each in search.evaluated] == pytest.approx([1.5, 1, 1], rel=0.04)


def test_es_moves_across_a_plateau():
    search = ScriptedSearch()
    assert search.run(ES(hidden=0, pairs=2)).centre.weights.tolist() == search.evaluated[0][0].tolist()


def test_a_variant_of_es_is_a_few_lines():
    class RandomSearch(ES):
        """Plain steps, divided by the returns' deviation, as in Mania, Guy and Recht (2018)."""

        def utilities(self, plus, minus):
            return (plus - minus) / np.std([plus, minus])

        def ascent(self, gradient, state, step):
            return Ascent(gradient, state.momentum, state.squares)

    algorithm, search = RandomSearch(hidden=0, pairs=1, weight_decay=0), ScriptedSearch(in_turn(7, 1))
    start = algorithm.start(search)
    moved = search.advance(algorithm, start).centre.weights - start.centre.weights
    assert moved == pytest.approx(0.05 * 6 / 3 * (search.evaluated[0][0] - start.centre.weights) / 0.2, abs=1e-6)


@pytest.mark.parametrize("deterministic", [True, False])
def test_cmaes_defends_with_its_best_sample_only_where_that_is_no_luck(deterministic):
    search = ScriptedSearch(in_turn(1, 9, 0, 5), deterministic=deterministic)
    search.run(CMAES(hidden=0, population=4))
    [samples], [challenger] = search.evaluated, search.challengers
    mean = 0.80416 * samples[1] + 0.19584 * samples[3]  # In proportion to ln 2.5 and ln 1.25.
    assert challenger.network.weights == pytest.approx(samples[1] if deterministic else mean, abs=1e-4)


def test_cmaes_has_the_tutorials_default_population():
    search = ScriptedSearch(inputs=99)
    search.run(CMAES(hidden=0))
    assert search.evaluated[0].shape == (17, 100)  # 4 + ⌊3 ln 100⌋


def test_cmaes_counts_stagnation_from_its_best_median():
    algorithm, search = CMAES(hidden=0, population=5), ScriptedSearch()
    state, counts = algorithm.start(search), []
    for best, median in [(10, 5), (20, 3), (30, 4), (7, 6)]:
        search.function = in_turn(best, best, median, 0)
        state = search.advance(algorithm, state)
        counts.append(state.stagnation)
    assert counts == [0, 1, 2, 0]


def test_cmaes_restarts_when_it_has_collapsed():
    assert [ScriptedSearch().run(CMAES(hidden=0, sigma=sigma)).restarts for sigma in (1e-3, 1e-9)] == [0, 1]


def test_ndes_trials_are_one_chromosome_plus_f_times_the_difference_of_two_others():
    values = [1, 10, 100, 1000]
    weights = np.tile(np.float32(values)[:, None], (30, 1, 5))
    for trials in differential_trials(weights, 0.5, 1.0, 0):
        for target, trial in zip(values, trials, strict=True):
            assert set(trial) < {a + (b - c) / 2 for a, b, c in itertools.permutations(set(values) - {target})}
    assert ((differential_trials(weights, 0.5, 0.0, 0) != weights).sum(axis=2) == 1).all()


def test_each_of_ndes_chromosomes_gets_the_best_of_a_search_of_its_own():
    algorithm, search = NDE(chromosomes=4, vectors=4, de_steps=1, scatter=0.25), ScriptedSearch()
    before = algorithm.start(search).species
    before.masks[0, 3, 0] = False
    starts = [5, 0, 0, 0] * 4
    trials = [4, 1, 1, 1, 5, 1, 1, 1, 1, 1, 6, 1, 1, 1, 1, 1]  # Worse, as good, and better in another place.
    search.function = in_turn(*starts, *trials, *starts)
    after = algorithm._evolve_weights(before, search)
    (first, tried), own = search.evaluated, (before.weights * before.masks)[0]
    assert (after.weights * after.masks)[0].tolist() == np.array([own[0], tried[4], tried[10], own[3]]).tolist()
    assert after.fitness.tolist() == [[5, 5, 6, 5]]
    assert 0.2 < np.abs(first - np.repeat(own, 4, axis=0)).max() <= 0.25
    assert not tried[12:, 0].any()  # DE leaves the topology alone.

    dataclasses.replace(algorithm, keeps_weights=False)._evolve_weights(before, search := ScriptedSearch())
    assert (search.evaluated[0][0] != own[0]).all()


def test_ndes_ga_keeps_the_best_and_breeds_from_tournaments():
    fitness = np.arange(1000.0)[None]
    weights, masks = np.float32(fitness)[..., None], np.ones((1, 1000, 1), np.bool_)
    children, _ = breed(weights, masks, np.ones((1, 1), np.bool_), fitness, 0.0, 1.0, 0.0, 0)
    assert children[0, 0, 0] == 999
    assert children.mean() == pytest.approx(1000 * 2 / 3, rel=0.03)  # The mean of the higher of two.


def test_nde_removes_its_worst_species_and_breeds_a_new_one_from_its_best():
    algorithm, search = NDE(chromosomes=8, weight_range=1, fresh_start=0), ScriptedSearch()
    living = [algorithm._random_species(neurons, search) for neurons in range(3)]
    living = [
        dataclasses.replace(each, fitness=np.full(8, score)) for each, score in zip(living, (9, 1, 5.0), strict=True)
    ]
    living[0].weights[:] = [100, 200, 300]
    assert algorithm._without_worst(assembled(living), search).neurons == (0, 2)
    assert algorithm._with_new_species(assembled(living[::2]), search).neurons == (0, 1, 2)  # Next above the best.
    newcomer = algorithm._with_new_species(assembled(living), search).split()[-1]
    # The output has the two inputs, three hidden neurons and the bias as its sources.
    assert newcomer.weights[:, -6:] == pytest.approx(np.tile([100, 200, 0, 0, 0, 300], (8, 1)), abs=1)


def test_neat_breeds_from_each_species_best_and_keeps_a_large_ones_champion():
    ranking = Ranking.of(np.arange(23.0), np.repeat([0, 1], [20, 3]))
    mothers, fathers = NEAT(interspecies=0)._parents(ranking, np.array([400, 4]), ScriptedSearch())
    assert (mothers[0], fathers[0], np.count_nonzero(fathers == COPY)) == (19, COPY, 1)
    assert (set(mothers[:400]), set(mothers[400:])) == ({15, 16, 17, 18, 19}, {22})  # A fifth, and one more.
    assert (mothers >= fathers).all()
    assert np.mean(fathers == NO_FATHER) == pytest.approx(0.25, abs=0.06)


def neat_children(mother, father=None, **settings):
    """Of genomes given as (weight, enabled) for the links from two inputs and the bias, with no other mutation."""
    quiet = {"weight_mutation": 0, "add_link": 0, "add_node": 0}
    algorithm, search = NEAT(population=2, **quiet | settings), ScriptedSearch()
    genes = [(link, link, 3, 1, *gene) for genome in (mother, father or mother) for link, gene in enumerate(genome)]
    parents = np.zeros(400, np.int64), np.full(400, 1 if father else NO_FATHER)
    rules = algorithm._rules(algorithm.start(search), search)
    return reproduce(np.array(genes, GENE), np.array([0, 3, 6]), *parents, rules, 0)[0].reshape(400, -1)


def test_neats_crossover_averages_or_chooses_and_mostly_keeps_genes_disabled():
    mother, father = [(2, True), (2, False), (2, True)], [(6, True), (6, True), (6, False)]
    assert set(neat_children(mother, father, averaging=1)["weight"].flat) == {4}
    children = neat_children(mother, father, averaging=0)
    assert set(children["weight"].flat) == {2, 6}
    assert children["enabled"].mean(axis=0) == pytest.approx([1, 0.25, 0.25], abs=0.06)


def test_neat_splits_a_link_into_one_of_weight_1_and_one_of_the_old_weight():
    child = neat_children([(5, False), (7, True), (9, False)], add_node=1)[0]
    node = child["target"][3]
    assert child[["source", "target", "weight", "enabled"]].tolist() == [
        (0, 3, 5, 0), (1, 3, 7, 0), (2, 3, 9, 0), (1, node, 1, 1), (node, 3, 7, 1),
    ]  # fmt: skip

    search = ScriptedSearch()
    [weights] = NEAT()._networks(Genomes(child, np.array([0, 5])), np.array([0]), 1, search).weights
    assert weights.tolist() == [0, 1, 0, 0, 0, 7, 0]  # Three into the new node, and four into the output.


def test_neats_threshold_moves_toward_the_target_number_of_species():
    thresholds = [NEAT(target_species=5)._next_threshold(11, species) for species in (4, 5, 6)]
    assert thresholds == pytest.approx([10, 11, 12.1])


def test_a_stagnant_neat_species_dies_out_unless_it_holds_the_best():
    quiet = {"weight_mutation": 0, "add_link": 0, "add_node": 0, "interspecies": 0}
    algorithm, search = NEAT(population=20, stagnation=2, **quiet), ScriptedSearch(lambda each: 3 + np.sign(each[0]))
    state, shares = algorithm.start(search), []
    state.genomes.genes["weight"] = np.repeat([-50, 50], 30)
    for _ in range(3):
        state = search.advance(algorithm, state)
        shares.append(np.count_nonzero(state.genomes.genes["weight"] < 0) // 3)
    assert shares == [6, 6, 0]  # A third of the 19 that are shared out, until two generations bring nothing.


def test_esp_keeps_the_better_half_and_changes_one_weight_of_each_child():
    algorithm = ESP(hidden=1, subpopulation=8, trials=1, mutation_probability=1)
    search = ScriptedSearch(lambda weights: weights[0])
    start = algorithm.start(search)
    start.members[:] = 100 * np.array([3, 0, 7, 1, 6, 2, 5, 4])[:, None]
    members = search.advance(algorithm, start).members
    assert members[:4].tolist() == [[value] * 5 for value in (700, 600, 500, 400)]
    assert np.isin(members[4:], [700, 600]).sum(axis=1).tolist() == [4] * 4


@pytest.mark.parametrize(("loss", "neurons"), [(19, 1), (21, 3)])
def test_esp_removes_the_least_missed_neuron_if_four_fifths_of_the_fitness_remain(loss, neurons):
    # Weights 6 and 7 lead from the two hidden neurons to the output.
    search = ScriptedSearch(lambda weights: 100 - 50 * (weights[6] == 0) - loss * (weights[7] == 0))
    algorithm = ESP(hidden=2, subpopulation=8)
    start = algorithm.start(search)
    best = Champion(Network(start.best.network.layout, np.ones(9, np.float32)), 100)
    after = algorithm._resized(dataclasses.replace(start, best=best), search)
    assert after.best.network.layout.hidden == (neurons,)
    assert after.members[:, :3].tolist() == start.members[:, :3].tolist()  # The first neuron stays.


def test_esp_counts_a_gain_within_its_tolerance_as_stagnation():
    algorithm, search = ESP(hidden=1, subpopulation=8, trials=1, tolerance=0.1), ScriptedSearch()
    state, counts = algorithm.start(search), []
    for score in (-100, -95, -91, -89):
        search.function = in_turn(score)
        state = search.advance(algorithm, state)
        counts.append(state.stagnation)
    assert counts == [0, 1, 2, 0]
    assert state.record == -89


def test_esp_with_restarts_starts_afresh_after_a_vain_burst_and_keeps_its_champion():
    algorithm = ESP(hidden=2, subpopulation=8, trials=1, stagnation=1, restarts=True)
    search = ScriptedSearch(lambda weights: weights[0] > 50)
    start = algorithm.start(search)
    start.members[:] = 100
    before = search.advance(algorithm, start, 4)  # A record, nothing, a burst, and nothing again.
    assert (before.best.network.layout.hidden, before.champion.fitness) == ((2,), 1)
    assert [float(np.median(each)) > 50 for each in search.evaluated] == [True, True, True, False]


@pytest.mark.parametrize(("doublings", "sizes"), [(0, [4, 4, 4]), (1, [4, 8, 8])])
def test_cmaes_doubles_its_population_so_many_times(doublings, sizes):
    (search := ScriptedSearch()).run(CMAES(hidden=0, population=4, sigma=1e-9, doublings=doublings), 3)
    assert list(map(len, search.evaluated)) == sizes
