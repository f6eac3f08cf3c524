"""Sphinx's settings, for `make docs`."""

import importlib
import inspect
import re
import sys
from unittest import mock

from sphinx.pycode import ModuleAnalyzer
from sphinx.util import logging

import neuroevo
from neuroevo.settings import defaults_of, names_of

project = "gym-neuroevo"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4  # Made as git hosts make them, so that one link serves both.
smartquotes = False  # It would turn --seed into a dash.

default_role = "code"  # Docstrings mark code as Markdown does.
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

PUBLIC = ("neuroevo", "gym_compiled", "gym_compiled.translate")
BASELINES = {"ppo": "MaskablePPO", "a2c": "A2C", "dqn": "DQN", "sac": "SAC", "recurrentppo": "RecurrentPPO"}

log = logging.getLogger(__name__)


def meanings_in(classes):
    """What the `Attributes:` of these settings classes, and of their bases, say about each name."""
    meanings = {}
    for base in (base for each in classes for base in reversed(each.__mro__)):
        attributes = inspect.cleandoc("\n" + (base.__doc__ or "").partition("Attributes:\n")[2])
        for names, meaning in re.findall(r"^(\w[\w, ]*): (.*(?:\n .*)*)", attributes, re.MULTILINE):
            meanings |= dict.fromkeys(names.split(", "), " ".join(meaning.split()))
    return meanings


def table(rows):
    lines = ["", ".. list-table::", "   :header-rows: 1", ""]
    for name, default, meaning in [("Setting", "Default", "Meaning"), *rows]:
        lines += [f"   * - {name}", f"     - {default}", f"     - {meaning}"]
    return [*lines, ""]


def agent_settings(agent):
    """Its own settings, and those of every agent whose default it changes."""
    own, common = agent.settings_classes()
    meanings, usual = meanings_in([common, own]), defaults_of(common)
    defaults = {name: value for name, value in agent.default_settings().items() if (name, value) not in usual.items()}
    for name in defaults.keys() - meanings.keys():
        log.warning("%s's setting %s is not under Attributes in a docstring", agent.name, name)
    return table((f"`{name}`", f"`{value!r}`", meanings.get(name, "")) for name, value in defaults.items())


def class_settings(settings, otherwise=""):
    meanings, defaults = meanings_in([settings]), defaults_of(settings)
    return table((f"`{name}`", f"`{defaults[name]!r}`", meanings.get(name, otherwise)) for name in names_of(settings))


def add_settings(app, what, name, thing, options, lines):
    if what == "class" and thing in neuroevo.AGENTS.values():
        lines += ["", f"Its name in commands and comparisons is `{thing.name}`.", *agent_settings(thing)]


def find_constants(app, what, name, thing, options, lines):
    """A constant's docstring is in the module that defines it, where autodoc does not look."""
    if what == "data":
        for module in ("gym_compiled.blocks", "gym_compiled.lanes"):
            lines[:] = ModuleAnalyzer.for_module(module).find_attr_docs().get(("", name.rpartition(".")[2]), lines)


def before_napoleon(app, what, name, thing, options, lines):
    """Napoleon would take whatever stands before a colon in these for a type, if it were on the first line."""
    if what in ("property", "attribute", "data") and lines:
        lines[:0] = ["..", ""]  # An empty comment.


def after_napoleon(app, what, name, thing, options, lines):
    """Sphinx would take the first of two attributes that share a description for the type of the second."""
    lines[:] = [re.sub(r"^:ivar [^:]+:", lambda found: found[0].replace(", ", "/"), line) for line in lines]


def fill_in_tables(app, page, source):
    """Replaces each line `.. settings-of: NAME`, where NAME is a baseline or `every-agent`."""

    def lines_for(name):
        if name == "every-agent":
            return class_settings(neuroevo.Auto.settings_classes()[1])
        with mock.patch.dict(sys.modules, torch=mock.Mock()):  # So that the build needs no sb3 extra.
            module = importlib.import_module("neuroevo.baselines.settings")
        return class_settings(getattr(module, BASELINES[name]), "As in Stable-Baselines3.")

    source[0] = re.sub(r"(?m)^\.\. settings-of: (\S+)$", lambda found: "\n".join(lines_for(found[1])), source[0])


def check_public_names(app, env):
    documented = env.domains["py"].objects
    for module in PUBLIC:
        for name in importlib.import_module(module).__all__:
            if f"{module}.{name}" not in documented:
                log.warning("%s.%s is public, and is not in docs/reference", module, name)


def setup(app):
    app.connect("autodoc-process-docstring", find_constants, priority=300)
    app.connect("autodoc-process-docstring", before_napoleon, priority=400)
    app.connect("autodoc-process-docstring", after_napoleon, priority=600)
    app.connect("autodoc-process-docstring", add_settings, priority=600)
    app.connect("source-read", fill_in_tables)
    app.connect("env-check-consistency", check_public_names)
