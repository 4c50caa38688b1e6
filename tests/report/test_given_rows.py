"""`report.write`, and the figures behind its cards."""

import html
import re

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from thalweg import FNN, Classifier, Regressor, report
from thalweg.report import effects, mistakes, overview, thresholds, timeline
from thalweg.report.evidence import Evidence

ROWS = 1200
START = np.datetime64("2020-01-01")
SHOPS = {"north": 0, "south": 2, None: -1}
QUICK = {"members": 2, "epochs": 30, "random_state": 0, "n_jobs": 1}


@pytest.fixture(scope="module")
def sales():
    """A sum of known terms, beside columns that are private."""
    rng = np.random.default_rng(0)
    size, shop, days = rng.uniform(0, 4, ROWS), rng.choice(list(SHOPS), ROWS), rng.integers(1000, size=ROWS)
    frame = {
        "account": [f"ACC-{number}" for number in rng.integers(40, size=ROWS)],
        "email": [f"user{row}@example.org" for row in range(ROWS)],
        "size": [f"${value:.2f}" for value in size],
        "shop": shop.tolist(),
        "day": START + days,
    }
    return pl.DataFrame(frame), -size + np.array([SHOPS[each] for each in shop]) + days / 500


@pytest.fixture(scope="module")
def regressor(sales):
    return Regressor(column_kinds={"account": "ignore"}, **QUICK).fit(*sales)


@pytest.fixture(scope="module")
def classifier(sales):
    X, y = sales
    return Classifier(**QUICK).fit(X, np.where(y > 0, "up", "down"))


def evidence_of(model, X, y, weights=None):
    return Evidence.given(model.model_, X, y, weights, 1)


def cells(card):
    rows = re.findall(r"<tr>(.*?)</tr>", card)[1:]
    return [[html.unescape(cell) for cell in re.findall(r"<td.*?>(.*?)</td>", row)] for row in rows]


def test_the_page_is_written_and_says_whose_rows_they_are(regressor, sales, tmp_path):
    X, y = sales
    page = report.write(regressor, X[:300], y[:300], tmp_path / "page.html", title='"><b>')
    assert (tmp_path / "page.html").read_text("utf-8") == page
    assert "On the 300 rows given." in page
    assert "held-out" not in page.lower()
    assert f"<b>{metrics.mean_absolute_error(y[:300], regressor.predict(X[:300])):.4g}</b>" in page
    assert "ACC-" not in page
    assert "example.org" not in page
    [framed] = re.findall(r'^<iframe [^<>]* sandbox [^<>]* srcdoc="([^"<>]*)"></iframe>$', page._repr_html_())
    assert html.unescape(framed) == page


def test_effects_are_the_terms_of_a_sum(regressor, sales):
    found, _ = effects.effects(evidence_of(regressor, *sales))
    assert set(found) == {"size", "shop", "day"}
    terms = {
        "size": -found["size"].values,
        "shop": [SHOPS.get(level, SHOPS[None]) for level in found["shop"].values],
        "day": (found["day"].values - START) / np.timedelta64(500, "D"),
    }
    for name, term in terms.items():
        assert np.ptp(term) > 1.5
        assert np.ptp(found[name].means[:, 0] - term) < 0.25


def test_an_effect_is_the_mean_prediction_with_the_column_replaced(rng):
    X = rng.normal(size=(150, 3))
    y, weights = X[:, 0] * X[:, 1] + X[:, 2], rng.integers(3, size=150)
    model, original = Regressor(**QUICK).fit(X, y), X.copy()
    found, count = effects.effects(evidence_of(model, X, y, weights))
    assert count == np.count_nonzero(weights)
    assert (original == X).all()
    for value, [mean] in zip(*found["x1"], strict=True):
        X[:, 1] = value
        assert mean == pytest.approx(np.average(model.predict(X), weights=weights), abs=1e-5)


def test_errors_over_time_show_when_the_truth_moved(regressor, sales, monkeypatch):
    X, y = sales
    assert evidence_of(regressor, X, y).timeline is None
    order, change = np.argsort(X["day"].to_numpy()), START + 600
    moved = y + 3 * (X["day"].to_numpy() >= change)
    monkeypatch.setattr(timeline, "plot_card", lambda title, caption, figure: figure)
    [figure] = timeline.cards(evidence_of(regressor, X[order], moved[order]))
    days, bias = figure.axes[0].lines[1].get_data()
    assert bias[days < change - 40] == pytest.approx(0, abs=0.2)
    assert bias[days > change + 40] == pytest.approx(3, abs=0.2)
    assert days[0] < START + 50 < START + 950 < days[-1]


def test_a_time_column_orders_shuffled_rows(sales):
    X, y = sales
    model = Classifier(time_column="Day", **QUICK).set_params(epochs=2).fit(X, y > 0)
    assert "Errors over time" in report.write(model, X, y > 0)


def test_the_table_of_thresholds_is_scikit_learns(classifier, sales, rng):
    X, y = sales
    truth, weights = y + rng.normal(size=ROWS) > 2.5, rng.integers(3, size=ROWS)
    *_, card = thresholds.cards(evidence_of(classifier, X, np.where(truth, "up", "down"), weights))
    rows = np.array([[float(cell.rstrip("%")) for cell in row] for row in cells(card)])
    assert rows[0, 0] < 0.1  # The class is rare.
    probability = classifier.predict_proba(X)[:, 1]
    for threshold, *shown, f1 in rows:
        flagged = probability >= threshold
        precision, recall, expected_f1, _ = metrics.precision_recall_fscore_support(
            truth, flagged, average="binary", sample_weight=weights
        )
        shares = [np.average(flagged, weights=weights), precision, recall]
        shares.append(np.average(flagged[~truth], weights=weights[~truth]))
        assert shown == pytest.approx(100 * np.array(shares), abs=0.051)
        assert f1 == pytest.approx(expected_f1, abs=0.00051)


def test_a_class_that_training_lacked_is_a_mistake(classifier, sales):
    X, y = sales
    labels = np.where(y > 0, "up", "down").astype(object)
    labels[7] = "flat"
    evidence = evidence_of(classifier, X, labels)
    assert cells(mistakes.worst_rows(evidence))[0][:3] == ["7", "(a new class)", "0"]
    assert report.write(classifier, X, labels).count(">(a new class)</text>") == 2
    with pytest.raises(ValueError, match="No row has one of the model's 2 classes"):
        report.write(classifier, X, ["flat"] * ROWS)


@pytest.mark.parametrize("kind", ["gaussian", "quantile", "labels", "ratings"])
def test_several_targets_with_gaps(kind, rng):
    X = rng.normal(size=(200, 2))
    y = {"labels": X > 0, "ratings": np.digitize(X, [-0.5, 0.5]) + 1}.get(kind, X).astype(float)
    y[::3, 0] = y[1::3, 1] = np.nan
    model = Classifier(**QUICK) if kind in ("labels", "ratings") else Regressor(loss=kind, **QUICK)
    page = report.write(model.set_params(epochs=3).fit(X, y), X, y)
    assert not re.search(r">[^<]*\bnan\b", page)
    assert [row[0] for row in cells(page.partition("Scores by target")[2].partition("</table>")[0])] == [
        "0",
        "1",
    ]


def test_one_row_and_columns_by_position(regressor, sales):
    X, y = sales
    evidence = evidence_of(regressor, X[:1].rows(), y[:1])
    assert X["size"][0] in cells(mistakes.worst_rows(evidence))[0]
    assert [row[2] for row in cells(next(overview.columns(evidence)))] == ["", "", "0", "0", "0"]
    assert "On the 1 row given." in report.write(regressor, X[:1], y[:1])


def test_mistakes_in_the_call_leave_the_file_alone(regressor, sales, tmp_path):
    (X, y), path = sales, tmp_path / "page.html"
    path.write_text("before")
    for model in (Regressor(), FNN([5, 1])):
        with pytest.raises(TypeError, match="needs a fitted Classifier or Regressor"):
            report.write(model, X, y, path)
    with pytest.raises(ValueError, match="they must match"):
        report.write(regressor, X, y[:5], path)
    assert path.read_text() == "before"
