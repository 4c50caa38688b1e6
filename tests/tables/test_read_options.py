import pytest

from thalweg import Regressor
from thalweg.tables import ReadOptions


def test_fit_files_takes_the_option_that_its_refusal_names(tmp_path):
    (path := tmp_path / "a.csv").write_text("x;fuel\n" + "".join(f"{n % 9};1,{600 + n}\n" for n in range(99)))
    model = Regressor(members=1, random_state=0)
    with pytest.raises(ValueError, match=r"ReadOptions\(decimal="):
        model.fit_files(path, "fuel")
    model.fit_files(path, "fuel", validation=path, read_options=ReadOptions(decimal=","))
    assert model.predict([[4]])[0] == pytest.approx(1.65, abs=0.05)
