"""A `DataWarning` names the column that is not what the user thinks, and ordinary data raises none."""

import numpy as np
import pandas as pd
import pytest

import thalweg
from dependent_rows import drifting, visits
from thalweg import Classifier, DataWarning, Regressor

pytestmark = pytest.mark.filterwarnings("error::thalweg.DataWarning")
QUICK = {"members": 1, "epochs": 2, "random_state": 0}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bill_length_mm": lambda x: x["bill_length_mm"] / 10}, "'bill_length_mm' is far outside"),
        ({"body_mass_g": np.nan}, "'body_mass_g' is empty"),
        ({"sex": None}, "'sex' is empty"),
        ({"island": None}, "'island' is empty"),
        ({"island": lambda x: x["island"].str[:1]}, "'island' is empty or has levels that training did not"),
    ],
)
def test_a_changed_column_is_named_and_still_predicted(classifier, penguins, change, message, tmp_path):
    classifier.save(tmp_path / "model")
    with pytest.warns(DataWarning, match=message) as caught:
        assert len(thalweg.load(tmp_path / "model").predict(penguins[0].assign(**change))) == 344
    assert [warning.filename for warning in caught] == [__file__]


def test_one_wild_row_is_named(classifier, penguins):
    with pytest.warns(DataWarning, match="'body_mass_g' is far outside"):
        classifier.predict_proba(penguins[0][:1].assign(body_mass_g=4.2e6))


def test_ordinary_rows_raise_none_whole_or_alone():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "long tail": rng.pareto(0.7, 1300),
            "mostly zero": rng.random(1300) * (rng.random(1300) < 0.004),
            "mostly empty": np.where(rng.random(1300) < 0.95, np.nan, 1),
            "many levels": [f"w{each}x" for each in rng.zipf(1.3, 1300)],
        }
    )
    model = Regressor(**QUICK).fit(x[:1000], rng.lognormal(0, 2, 1000))
    assert len(model.predict(x[1000:])) == sum(
        len(model.predict(x[row : row + 1])) for row in range(1000, 1300)
    )


def test_later_times_and_new_groups_are_expected():
    x, y = drifting(6000)
    assert len(Regressor(**QUICK).fit(x[:1000], y[:1000]).predict(x[5000:])) == 1000
    assert len(Classifier(**QUICK).fit(*visits(50, "P{}")).predict(visits(50, "P{}", first=50)[0])) == 500


def test_a_fill_value_in_the_target_is_named(rng):
    x = rng.normal(size=(600, 2))
    with pytest.warns(DataWarning, match="is -200 in 100 of 600 rows.*drop those rows"):
        Regressor(**QUICK).fit(x, np.where(np.arange(600) % 6, rng.uniform(0.1, 12, 600), -200))
    Regressor(**QUICK).fit(x, np.where(np.arange(600) % 6, rng.uniform(900, 1000, 600), 0))


@pytest.mark.parametrize("kind", ["number", "category", "value"])
def test_a_column_that_gives_the_target_is_named(kind, rng):
    y = rng.normal(size=400)
    leak = {"number": y, "category": np.where(y > 0, "paid", "open"), "value": np.exp(y)}[kind]
    x = pd.DataFrame({"honest": y + rng.normal(size=400), "status": leak})
    estimator, target = (Regressor, y) if kind == "value" else (Classifier, y > 0)
    with pytest.warns(DataWarning, match="'status' alone gives the target"):
        estimator(**QUICK).fit(x, target)
