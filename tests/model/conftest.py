from pathlib import Path

import pandas as pd
import pytest

import thalweg

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(scope="session")
def penguins():
    frame = pd.read_csv(PENGUINS)
    return frame.drop(columns="species"), frame["species"]


@pytest.fixture(scope="session")
def classifier(penguins):
    return thalweg.Classifier(random_state=0).fit(*penguins)
