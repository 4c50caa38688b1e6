"""A fit below the estimators, for images and for what reports are made of."""

from thalweg._model.backend import Backend
from thalweg._model.ensemble import Ensemble
from thalweg._model.problem import prepare
from thalweg._settings import Settings


def outcome_of(dataset, classifies, validation=None, **settings):
    backend = Backend(dataset)
    problem = prepare(backend, Settings(**settings), 0, classifies, validation)
    with backend.feeding(problem) as feeder:
        ensemble = Ensemble(problem, feeder)
        ensemble.run()
    return ensemble.finish()
