import pandas as pd
import pytest

from texts import reviews
from thalweg import DataWarning, Regressor


def test_a_text_column_that_has_gone_empty_is_named():
    texts, mood = reviews(200, 0)
    x = pd.DataFrame({"review": texts, "size": mood % 3})
    model = Regressor(members=1, epochs=2, random_state=0).fit(x, mood)
    with pytest.warns(DataWarning, match="column 'review' is empty"):
        model.predict(x.assign(review=None))
