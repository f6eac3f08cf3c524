"""Compiling an ordinary Python env: its `reset` and `step` are read, and written out as a `Kernel`.

docs/translation.md says what can be translated, and how the stages fit together.
"""

from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.translation import Translation, translate
from gym_compiled.translate.vector import TranslatedVectorEnv, make_vec

__all__ = ["TranslatedVectorEnv", "Translation", "Untranslatable", "make_vec", "translate"]
