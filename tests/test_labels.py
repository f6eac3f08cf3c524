"""Users' labels in figures. Matplotlib warns of each missing glyph, and a warning fails a test."""

import dataclasses

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from test_statistics import HIGH, agent

from neuroevo import Layout, Network
from neuroevo.experiments.statistics import AgentSummary, EnvSummary
from neuroevo.reports import labels
from neuroevo.reports.figures import curves, final_values, style
from neuroevo.reports.networks import draw_input_use, draw_network

AWKWARD = ["climber $x^$", "爬山", "进化", "_private"]
DRAWN = ["1. climber $x^$", "2. <722C><5C71>", "3. <8FDB><5316>", "4. _private"]


@pytest.fixture(autouse=True)
def only_matplotlibs_own_font(monkeypatch):
    monkeypatch.setattr(labels, "_FALLBACK_FONTS", ())
    with matplotlib.rc_context({"font.family": ["DejaVu Sans"]}), style():
        yield


def texts(figure):
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


def test_agents_stay_apart_in_a_comparisons_figures():
    env = EnvSummary("env", [agent(label, HIGH[:1]) for label in AWKWARD], [])
    assert texts(curves(env, "timesteps")) > set(DRAWN)
    assert texts(final_values(env)) > set(DRAWN)


def test_titles_and_names_in_pictures_of_networks():
    [run] = agent("climber $x^$ 爬", HIGH[:1]).runs
    curve = [dataclasses.replace(point, input_connections=[1, 2, 3, 4]) for point in run.curve]
    summary = AgentSummary([dataclasses.replace(run, curve=curve, input_names=AWKWARD)])
    assert texts(draw_input_use(summary)) > {"Inputs used by climber $x^$ <722C>", *DRAWN}
    network = Network(Layout(inputs=4, hidden=(), outputs=1), np.ones(5, np.float32))
    drawn = texts(draw_network(network, AWKWARD, ["力"], "$爬^$"))
    assert drawn > {"$<722C>^$: 5 live connections", "1. <529B>", *DRAWN}


def test_labels_are_numbered_only_when_they_would_look_alike():
    assert labels.distinct_labels(["σ = 1", "подъём", "abcdefghijk"], 9) == ["σ = 1", "подъём", "abc…fghijk"]
    assert labels.distinct_labels(["abc-1-defghi", "abc-2-defghi"], 9) == ["1. abc…defghi", "2. abc…defghi"]


def test_an_installed_fallback_font_is_used(monkeypatch):
    assert labels.drawable("ⓐ") == "<24D0>"
    monkeypatch.setattr(labels, "_FALLBACK_FONTS", ("No Such Font", "STIXGeneral"))  # Matplotlib ships the second.
    with style():
        assert "ⓐ" in texts(final_values(EnvSummary("env", [agent("ⓐ", HIGH[:1])], [])))
