import numpy as np
import pandas as pd
import pytest

from texts import reviews
from thalweg.tables import Schema, as_table

FIRST = ["Ana", "Ben", "Chloe", "Dev", "Emil", "Fay", "Gus", "Hana", "Ivo", "Jun", "Kai"]
LAST = [
    "Adler",
    "Brook",
    "Costa",
    "Dunn",
    "Eze",
    "Frost",
    "Gill",
    "Haas",
    "Ito",
    "Jung",
    "Kerr",
    "Lund",
    "Moss",
]


def kind_of(cells, name="c"):
    return Schema.learn(as_table(pd.DataFrame({name: cells}))).columns[0].kind


def filled(pattern):
    letters = [chr(0x4E00 + index) for index in range(300)]
    return [
        pattern.format(first=FIRST[row % 11], last=LAST[row % 13], row=row + 100, han=letters[row])
        for row in range(140)
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "{first} said that the {last} was too small.",
        "not like {first}, too {last}!",
        "{first} Beats {last} To Win The Cup Final",
        "Ticket {row}: the printer in the room of {first} jams on every page",
        "{first} сказал, что это очень хорошо {last}",
        "这家店的{han}很好吃。下次还会再来",
        "この{han}はとても使いやすくて気に入っています",
        "อาหารอร่อยมากและบริการดีเยี่ยม{han}",
        "{first} هذا المنتج جيد جدا وأنصح به {last}",
    ],
)
def test_free_text_is_guessed(pattern):
    assert kind_of([*filled(pattern), None, ""]) == "text"


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("c", "{first} {last}"),
        ("c", "{last}, Mrs. {first} {last}"),
        ("full_name", "{first} van der {last}"),
        ("c", "王{han}明"),
        ("c", "{row} North {last} Street, {first} Falls, IL 62704"),
        ("c", "{row} rue de la {last}, 75002 Paris"),
        ("c", "北京市朝阳区{han}国路{row}号"),
        ("address", "The Old Mill, {last} Lane, Little {first}, North Yorkshire"),
        ("c", "{first}.{last}@example.org"),
        ("c", "https://example.org/{first}/reads-all-the-news-of-{last}"),
        ("c", "ACC-{row}-X"),
        ("c", "AB {row} CD"),
        ("c", "3f2a9c1e-{row}b-4e7d-abcd-9f8e7d6c5b4a"),
    ],
)
def test_names_addresses_and_codes_are_not_text(name, pattern, repeats):
    assert kind_of(filled(pattern) * repeats, name) == ("ignore" if repeats == 1 else "category")


def test_phrases_that_recur_are_levels_but_long_passages_are_not():
    assert kind_of(reviews(30, 0)[0] * 20) == "category"
    assert kind_of(reviews(30, 0, length=50)[0] * 20) == "text"


def test_any_cells_can_be_asked_for_as_text():
    schema = Schema.learn(as_table([["a", 1.5], [None, 2.5]]), kinds={0: "text"})
    assert Schema.from_json(schema.to_json()) == schema
    assert schema.columns[0].description == "text, 1 missing"
    assert schema.encode(as_table([[np.nan, 0], [np.nan, 0]])).bags.tolist() == [[""], [""]]
    assert schema.encode(as_table([[12, 0]])).bags.tolist() == [["12"]]
    with pytest.raises(ValueError, match="not a SciPy sparse matrix"):
        Schema.learn(as_table([["a"], ["b"]]), kinds={0: "sparse"})
