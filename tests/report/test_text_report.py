import scipy.sparse

from texts import reviews
from thalweg import Regressor, report

QUICK = {"members": 1, "epochs": 2, "random_state": 0}


def test_text_stays_text():
    texts, mood = reviews(100, 0)
    rows = [{"review": f"<b>{text}"} for text in texts]
    page = report.write(Regressor(**QUICK).fit(rows, mood), rows, mood)
    assert "&lt;b&gt;" in page
    assert not any(f"<b>{text[:6]}" in page for text in texts)


def test_a_wide_sparse_matrix_is_one_column_whose_cells_are_not_shown():
    x = scipy.sparse.random_array((100, 900), density=0.02, rng=0, format="csr")
    page = report.write(Regressor(**QUICK).fit(x, x.sum(axis=1)), x, x.sum(axis=1))
    assert "x0 to x899" in page
    assert "\\x00" not in page
