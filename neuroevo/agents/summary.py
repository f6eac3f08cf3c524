"""An agent in a line, and as a small table for a notebook. Neither makes or touches its env."""

import math
from html import escape
from typing import Any

_CELL = 'style="text-align: left"'  # Jupyter sets tables to the right.


def title_of(agent: Any) -> str:
    return f"{agent.name} on {agent.env_name}, seed {agent.seed}"


def settings_of(agent: Any) -> str:
    return " ".join(f"{name}={str(value).replace(' ', '')}" for name, value in agent.settings.items())


def as_line(agent: Any) -> str:
    status = agent.status
    at_first = "with given weights" if agent.init else "untrained"
    done = f"fitness {status.fitness:.4g} after {status.timesteps:,} steps" if status.generation else at_first
    return f"<{title_of(agent)}: {done}{', solved' * agent.solved}>"


def as_html(agent: Any) -> str:
    status, facts = agent.status, {}
    if math.isfinite(status.fitness):
        facts["Training fitness"] = f"{status.fitness:.4g}" + ", and it passed the success tests" * agent.solved
    counts = {"step": status.timesteps, "generation": status.generation, "evaluation": status.evaluations}
    spent = ", ".join(_counted(count, noun) for noun, count in counts.items() if count)
    facts["Trained for"] = f"{status.seconds:,.1f} s: {spent}" if status.generation else "nothing yet: call learn"
    if hasattr(agent, "champion"):
        facts["Network"] = _network_of(agent.champion.network)
    rows = "".join(f"<tr><th {_CELL}>{name}</th><td {_CELL}>{escape(text)}</td></tr>" for name, text in facts.items())
    return (
        f"<div><b>{as_text(title_of(agent))}</b>"
        f'<table style="margin: 0.4em 0; width: auto">{rows}</table>{folded("Settings", settings_of(agent))}</div>'
    )


def folded(heading: str, text: str) -> str:
    """HTML that shows the text once the heading is clicked."""
    return f'<details><summary style="cursor: pointer">{as_text(heading)}</summary>{as_text(text)}</details>'


def as_text(text: str) -> str:
    """HTML that is neither markup nor, between dollar signs, a formula."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{escape(text)}</span>'


def _network_of(network: Any) -> str:
    layout = network.layout
    hidden = _counted(sum(layout.hidden), "hidden neuron")
    parts = [_counted(layout.inputs, "input"), hidden, _counted(layout.outputs, "output")]
    weights = _counted(int((network.weights != 0).sum()), "non-zero weight")
    return ", ".join([*parts, weights]) + ", with memory" * layout.remembers


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}" if count else f"no {noun}s"
