import html
import re

import polars as pl
from sklearn import config_context

from thalweg import FNN, Classifier


def cells(markup):
    return [html.unescape(cell) for cell in re.findall(r"<td.*?>(.*?)</td>", markup)]


def test_a_summary_is_both_text_and_a_table():
    net = FNN([400, 32, 1])
    summary = net.summary()
    assert net._repr_html_() == summary._repr_html_()
    assert cells(summary._repr_html_())[:5] == ["hidden 1", "400", "32", "relu", "12,832"]
    assert summary.splitlines()[1].split() == ["hidden", "1", "400", "32", "relu", "12,832"]
    assert repr(summary) == str(net)


def test_a_fitted_estimator_shows_its_scores_and_columns_with_text_escaped(rng):
    x = rng.normal(size=(100, 40))
    frame = pl.DataFrame(x).rename({"column_0": "<img src=x>"})
    model = Classifier(members=2, epochs=2, random_state=0, column_kinds={"<img src=x>": "number"})
    assert "held-out" not in model._repr_mimebundle_()["text/html"]
    shown = model.fit(frame, ["<script>", "b"] * 50)._repr_mimebundle_()["text/html"]
    assert cells(shown)[:2] == ["accuracy", f"{model.oof_score_:.1%}"]
    assert {"<img src=x>", "and 10 more"} <= set(cells(shown))
    assert "<img" not in shown
    assert "<script" not in shown
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]


def test_tables_need_no_matplotlib(python):
    shown = python("""
        import sys
        sys.modules["matplotlib"] = None
        from thalweg import FNN, Regressor
        model = Regressor(members=1, epochs=1).fit([[row] for row in range(20)], range(20))
        print(FNN([1, 1])._repr_html_(), model._repr_mimebundle_()["text/html"])
    """)
    assert {"output", "RMSE"} <= set(cells(shown))
