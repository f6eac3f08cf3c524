"""What the translator knows of Python's builtins, `math`, NumPy and Gymnasium. Importing a file fills the table."""

from gym_compiled.translate.library import (  # noqa: F401
    arrays,
    containers,
    derived,
    distributions,
    draws,
    envs,
    linear_algebra,
    maths,
    objects,
    python,
    reductions,
    standard,
    statistics,
)
from gym_compiled.translate.library.table import LIBRARY, Rule, is_pure, name_of

__all__ = ["LIBRARY", "Rule", "is_pure", "name_of"]
