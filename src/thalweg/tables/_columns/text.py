"""Columns of free text, and how they are told from names, addresses and codes."""

import re
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thalweg.tables._cells import is_blank
from thalweg.tables._columns.base import IDENTIFIER_ROWS, Column, Learning
from thalweg.tables._frames import is_text
from thalweg.tables.table import Table

IDEOGRAPHS = [(0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)]
UNSPACED_LETTERS = [(0x0E00, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF)]
"""Thai, Lao, Tibetan, Burmese, Khmer and kana, which like ideographs are written without spaces."""
_IDEOGRAPH, _UNSPACED_LETTER = (
    re.compile("[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in ranges) + "]")
    for ranges in (IDEOGRAPHS, UNSPACED_LETTERS)
)
_IDEOGRAPHS_A_WORD, _LETTERS_A_WORD = 2, 4
_WORD = re.compile(r"(?<!\S)[\"'(¿¡«“„]?([^\W\d_][^\s\d_@/\\=]*)(?!\S)")
_DIGIT = re.compile(r"\d")
_NAME_NAME = re.compile(r"name|author|nombre|compan(y|ies)", re.IGNORECASE)
_ADDRESS_NAME = re.compile(
    r"add?ress|addr\b|street|direcci|endere|indirizzo|anschrift|地址|住所", re.IGNORECASE
)
_CELLS_JUDGED, _CHARACTERS_JUDGED = 300, 400
_MOST_ROWS_A_TEXT, _MOST_PHRASES_AS_LEVELS = 10, 500
_MOST_WORDS_OF_A_LEVEL = 25
# The mean number of words from which cells are text, by what else they might be.
_WORDS_OF_A_PHRASE, _WORDS_BEYOND_A_NAME = 2.5, 5
_WORDS_BEYOND_A_NUMBERED_LINE, _WORDS_BEYOND_AN_ADDRESS = 9, 20


@dataclass(frozen=True)
class Text(Column):
    """Free text in any language. None of it is kept: a model learns from hashed codes."""

    kind = "text"
    fills = "bags"

    @classmethod
    def claims(cls, table: Table, name: str) -> bool:
        series = table.column(name)
        if not is_text(series) or len(series) < IDENTIFIER_ROWS:
            return False
        counts = table.counts(name)
        spread = list(counts)[:: len(counts) // _CELLS_JUDGED + 1]
        cells = [cell[:_CHARACTERS_JUDGED] for cell in spread if not is_blank(cell)]
        if len(cells) < IDENTIFIER_ROWS:
            return False
        words = statistics.fmean(map(_word_count, cells))
        filled = counts.total() - counts[None] - counts[""]
        are_levels = len(counts) <= min(filled / _MOST_ROWS_A_TEXT, _MOST_PHRASES_AS_LEVELS)
        return words >= (_MOST_WORDS_OF_A_LEVEL if are_levels else _least_words(name, cells))

    @classmethod
    def learn(cls, table: Table, name: str, learning: Learning) -> Column:
        return cls(name, int((_as_text(table, name) == "").sum()))

    def encode(self, table: Table, name: str) -> list[NDArray[Any]]:
        return [_as_text(table, name)]


def _as_text(table: Table, name: str) -> NDArray[np.object_]:
    """A missing cell is the empty text, also where a frame has made NaN of a wholly empty column."""
    series = table.column(name)
    if table.is_nested(name):
        raise ValueError(f"column {name!r} of {table.title} holds {series.dtype} cells, where text belongs")
    # Polars fills gaps on its thread pool, which hangs in a forked process.
    cells = np.array([cell or "" for cell in series.cast(pl.String).to_list()], object)
    if series.dtype.is_float():
        cells[np.isnan(series.to_numpy())] = ""
    return cells


def _word_count(cell: str) -> float:
    """Of words without digits. Scripts without spaces count by their usual lengths."""
    cell, ideographs = _IDEOGRAPH.subn(" ", cell)
    cell, letters = _UNSPACED_LETTER.subn(" ", cell)
    return len(_WORD.findall(cell)) + ideographs / _IDEOGRAPHS_A_WORD + letters / _LETTERS_A_WORD


def _least_words(name: str, cells: list[str]) -> float:
    """Addresses nearly all hold a number, and names are short and have capitals."""
    if _ADDRESS_NAME.search(name):
        return _WORDS_BEYOND_AN_ADDRESS
    if statistics.fmean(bool(_DIGIT.search(cell)) for cell in cells) > 0.7:
        return _WORDS_BEYOND_A_NUMBERED_LINE
    initials = [word[0].islower() for cell in cells for word in _WORD.findall(cell)]
    is_prose = 2 * sum(initials) > len(initials) and not _NAME_NAME.search(name)
    return _WORDS_OF_A_PHRASE if is_prose else _WORDS_BEYOND_A_NAME
