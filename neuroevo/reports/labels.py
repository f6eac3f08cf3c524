"""Users' text in figures: drawn with the fonts that there are, and never so that two labels look alike."""

import textwrap
import unicodedata
from collections.abc import Sequence

import matplotlib
from matplotlib import font_manager

# Matplotlib's own font has no Chinese, Japanese or Korean. These come with Linux, Windows and macOS.
_FALLBACK_FONTS = (
    "WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "Droid Sans Fallback", "Noto Sans CJK JP",
    "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS",
)  # fmt: skip
_TITLE_LETTERS_PER_INCH = 8


def font_families() -> list[str]:
    """The user's choice, and then those fallbacks that are installed."""
    installed = set(font_manager.get_font_names())
    return [*matplotlib.rcParams["font.family"], *(name for name in _FALLBACK_FONTS if name in installed)]


def drawable(text: str) -> str:
    """The text, with its Unicode number for each character that would be drawn as an empty box."""
    fonts = [
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        for family in matplotlib.rcParams["font.family"]
    ]
    return "".join(
        letter
        if letter.isprintable() and any(font.get_char_index(ord(letter)) for font in fonts)
        else f"<{ord(letter):X}>"
        for letter in text
    )


def distinct_labels(labels: Sequence[str], most: int) -> list[str]:
    """Labels about `most` letters wide at most. If any cannot be read or told from another, all are numbered."""
    labels = list(map(str, labels))
    spelt = list(map(drawable, labels))
    shown = [_shortened(label, most) for label in spelt]
    if spelt == labels and len({label.strip() for label in shown}) == len(set(labels)):
        return shown
    return [f"{number}. {label}" for number, label in enumerate(shown, 1)]


def title_lines(title: str, inches: float) -> str:
    """Matplotlib's own wrapping reads text between dollar signs as a formula, whatever `text.parse_math` says."""
    line = int(_TITLE_LETTERS_PER_INCH * inches)
    title = _shortened(drawable(title), 2 * line)
    return textwrap.fill(title, line * len(title) // width_of(title))


def width_of(text: str) -> int:
    """In Latin letters."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _shortened(label: str, most: int) -> str:
    """Grid values stand at a label's end, so it is the middle that goes."""
    if width_of(label) <= most:
        return label
    kept = most * len(label) // width_of(label)
    return f"{label[: kept // 3]}…{label[-2 * kept // 3 :]}"
