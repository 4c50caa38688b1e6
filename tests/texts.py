"""Made-up reviews whose mood is in a few of their words."""

import numpy as np

_SYLLABLES = [first + second for first in "bdfgklmnprst" for second in "aeiou"]


def vocabulary(script):
    rng = np.random.default_rng(0)
    letters = _SYLLABLES if script == "latin" else [chr(0x4E00 + index) for index in range(600)]
    return np.array(["".join(rng.choice(letters, 3 if script == "latin" else 2)) for _ in range(300)])


def reviews(rows, seed, script="latin", length=12):
    """Texts, and for each its count of good words less that of bad ones."""
    picks = np.random.default_rng(seed).integers(300, size=(rows, length))
    texts = [(" " if script == "latin" else "").join(words) for words in vocabulary(script)[picks]]
    return texts, (picks < 30).sum(axis=1) - (picks >= 270).sum(axis=1)
