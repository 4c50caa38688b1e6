"""Tables as they come."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from thalweg import Classifier, Regressor

QUICK = {"members": 2, "random_state": 0}


def test_penguins(classifier, penguins):
    assert classifier.oof_score_ > 0.97
    assert classifier.classes_.tolist() == ["Adelie", "Chinstrap", "Gentoo"]
    assert classifier.columns_["body_mass_g"] == "number, 2 missing"
    assert classifier.hidden_features(penguins[0]).shape[0] == 344
    assert next(iter(classifier.permutation_importances(*penguins))) == "bill_length_mm"


def test_column_order_extra_columns_and_the_kind_of_frame_change_nothing(classifier, penguins):
    x = penguins[0]
    wanted = classifier.predict_proba(x)
    columns = {name: [None if pd.isna(cell) else cell for cell in x[name]] for name in x}
    for other in (x[x.columns[::-1]].assign(extra=1), pl.DataFrame(columns), x.to_numpy()):
        np.testing.assert_array_equal(classifier.predict_proba(other), wanted)
    np.testing.assert_allclose(classifier.predict_proba(x[5:6]), wanted[5:6], rtol=1e-6)


def test_a_new_category_gives_a_sensible_prediction(classifier, penguins):
    x, y = penguins
    assert classifier.score(x.assign(island="Atlantis"), y) > 0.9


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e12, 1e150])
def test_numbers_at_any_scale(scale):
    x = np.random.default_rng(0).normal(size=(300, 2))
    model = Regressor(**QUICK).fit((x + 1e6) * scale, (x[:, 0] + 1e6) * scale)
    assert np.std(model.predict((x + 1e6) * scale) / scale - x[:, 0]) < 0.15


def test_constant_identifier_boolean_and_date_columns():
    rng = np.random.default_rng(0)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=600), "D")
    x = pd.DataFrame({"day": day, "flag": rng.random(600) < 0.5, "half": 0.5, "id": np.arange(600)})
    x.loc[7, "half"] = np.nan
    model = Regressor(**QUICK).fit(x, 3.0 * (day.day_of_week >= 5) + x["flag"])
    assert model.oof_score_ > 0.97
    assert model.columns_["id"].startswith("ignored")


def test_with_no_usable_column_it_predicts_the_mean():
    model = Regressor(**QUICK).fit(np.ones((200, 2)), np.arange(200.0))
    assert model.predict([[1, 1]])[0] == pytest.approx(99.5, abs=3)


def test_that_a_number_is_missing_can_itself_predict():
    rng = np.random.default_rng(0)
    missing = rng.random(300) < 0.3
    assert (
        Classifier(**QUICK).fit(np.where(missing, np.nan, rng.normal(size=300))[:, None], missing).oof_score_
        == 1
    )


def test_a_category_of_100_000_levels():
    rng = np.random.default_rng(0)
    level = np.arange(600_000) % 100_000
    effect = rng.normal(size=100_000)
    x = pl.DataFrame({"shop": "S" + pl.Series(level).cast(pl.String)})
    model = Regressor(members=1, width=16, depth=1, random_state=0).fit(x, effect[level])
    assert model.oof_score_ > 0.7
    assert model.model_.networks[0].architecture.parameter_count < 1_000_000


def test_statistics_come_from_the_training_rows_only(penguins):
    x, y = penguins
    wild = x.assign(body_mass_g=1e9, island="Elsewhere")
    model = Classifier(epochs=2, **QUICK).fit(x, y, X_val=wild, y_val=y[::-1])
    plain = Classifier(epochs=2, **QUICK).fit(x, y, X_val=x, y_val=y)
    first, second = (
        each.model_.inputs.features.transform(*each.model_.inputs.encode(x)) for each in (model, plain)
    )
    np.testing.assert_array_equal(first, second)


def test_rows_of_weight_zero_change_nothing(penguins):
    x, y = penguins
    more_x, more_y = pd.concat([x, x[:50].assign(year=1)]), np.r_[y, ["Gentoo"] * 50]
    weighted = Classifier(**QUICK).fit(more_x, more_y, np.arange(len(more_y)) < len(y))
    np.testing.assert_array_equal(weighted.predict_proba(x), Classifier(**QUICK).fit(x, y).predict_proba(x))


def test_a_class_whose_rows_all_weigh_zero_is_kept(penguins):
    x, y = penguins
    model = Classifier(class_weight="balanced", **QUICK).fit(x, y, y != "Gentoo")
    assert model.classes_.tolist() == ["Adelie", "Chinstrap", "Gentoo"]
    assert model.predict_proba(x)[:, 2].max() < 0.5


def test_class_weights_may_name_a_class_that_this_fold_lacks(penguins):
    x, y = (each[penguins[1] != "Gentoo"] for each in penguins)
    model = Classifier(class_weight={"Adelie": 1, "Chinstrap": 2, "Gentoo": 5}, **QUICK).fit(x, y)
    assert model.oof_score_ > 0.9
