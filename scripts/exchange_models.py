"""Show that models move between systems: `write FOLDER` on one, then `check FOLDER` on the other."""

import platform
import sys
from pathlib import Path

import numpy as np
import polars as pl

import thalweg

PENGUINS = pl.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv", null_values=["NA", ""])
PENGUINS = PENGUINS.drop_nulls("body_mass_g").with_columns(pl.col("island").replace("Dream", "Île du Rêve"))
ROWS = np.random.default_rng(0).normal(size=(200, 20))
QUICK = {"members": 2, "epochs": 30, "random_state": 0}


def trained():
    network = thalweg.FNN([20, 50, 3], activation="gelu", random_state=0)
    network.fit(ROWS, ROWS[:, :3], epochs=5)
    return {
        "network": network,
        "classifier": thalweg.Classifier(**QUICK).fit(PENGUINS.drop("species"), PENGUINS["species"]),
        "regressor": thalweg.Regressor(**QUICK).fit(PENGUINS.drop("body_mass_g"), PENGUINS["body_mass_g"]),
    }


PREDICT = {
    "network": lambda model: model.infer(ROWS),
    "classifier": lambda model: model.predict_proba(PENGUINS.drop("species")),
    "regressor": lambda model: model.predict(PENGUINS.drop("body_mass_g")),
}


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, model in trained().items():
        model.save(folder / f"{name}.thalweg")
        np.save(folder / f"{name}.npy", PREDICT[name](model))


def check(folder):
    for name, predict in PREDICT.items():
        theirs, ours = np.load(folder / f"{name}.npy"), predict(thalweg.load(folder / f"{name}.thalweg"))
        difference = abs(ours - theirs).max() / abs(theirs).max()
        print(
            f"{name} on {platform.system()} {platform.machine()}: differs by {difference:.1e} of the largest"
        )
        if not difference < 1e-5:  # Vectors of another width sum in another order.
            sys.exit("The predictions differ.")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
