"""What the translator knows of Python's builtins, `math`, NumPy and Gymnasium. Importing a file fills the table."""

from gym_compiled.translate.library import (  # noqa: F401
    arrays,
    containers,
    derived,
    draws,
    envs,
    maths,
    objects,
    python,
    reductions,
)
from gym_compiled.translate.library.table import LIBRARY, Rule, is_pure, name_of

__all__ = ["LIBRARY", "Rule", "is_pure", "name_of"]
