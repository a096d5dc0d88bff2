"""Users' names as a figure can show them: short, distinct, and in a font that has their characters."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

from matplotlib import font_manager

FONT = "DejaVu Sans"  # comes with matplotlib


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The installed families to draw `text` with, in order, and the characters that none of them has."""
    families, lacking = [FONT], _lacking(set(text), font_manager.findfont(FONT))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name, font.fname)):
        # Matplotlib's last resort has a box for every character.
        if lacking and not font.name.startswith("Last Resort") and (left := _lacking(lacking, font.fname)) != lacking:
            families, lacking = [*families, font.name], left
    return families, lacking


def _lacking(characters: set[str], path: str) -> set[str]:
    font = font_manager.get_font(path)
    return {character for character in characters if character != "\n" and not font.get_char_index(ord(character))}


def labels_for(widths: Mapping[str, int], undrawable: set[str]) -> tuple[dict[str, str], list[str]]:
    """A label for each name, and the key to those that had to be numbered.

    Args:
        widths: The names, each with the number of letters that there is room for.
    """
    labels = {name: "" if undrawable & set(name) else _shortened(name, width) for name, width in widths.items()}
    times = Counter(labels.values())
    unclear = [name for name, label in labels.items() if label != name and (not label or times[label] > 1)]
    key = []
    for number, name in enumerate(unclear, start=1):
        labels[name] = f"{labels[name] and _shortened(name, widths[name] - 4)} [{number}]".strip()
        key.append(f"[{number}] is {name}.")
    return labels, key


def _shortened(name: str, width: int) -> str:
    """The middle goes, since names often differ only at their end."""
    if any(unicodedata.east_asian_width(character) == "W" for character in name):
        width = width * 3 // 5
    return name if len(name) <= width else f"{name[: width // 2]}…{name[-((width - 1) // 2) :]}"
