"""`thalweg train --from`: what the earlier model settles."""

import dataclasses

from thalweg._load import load_model
from thalweg._model.fitted import Model
from thalweg._model.task import Classes
from thalweg._settings import Settings
from thalweg.cli.request import Request

_OF_ONE_RUN = ("time_limit", "n_jobs", "random_state", "verbose", "warm_start")


def open_earlier(request: Request, settings: Settings) -> tuple[Model, Request, Settings]:
    """The model, and the request and the settings with its own filled in where none are given."""
    assert request.earlier is not None
    if request.resume or request.scheduler is not None:
        raise ValueError("--from trains here and keeps no checkpoint, so omit --resume and --scheduler.")
    model = load_model(request.earlier)
    if not isinstance(model, Model):
        raise ValueError(
            f"{request.earlier} holds an FNN, which goes on training with its own fit in Python."
        )
    if request.task and (request.task == "classes") != isinstance(model.task, Classes):
        raise ValueError(f"{request.earlier} predicts {model.task.meaning}, and --task cannot change that.")
    given = {
        name: value
        for name, value in vars(settings).items()
        if name in _OF_ONE_RUN or value != getattr(Settings, name)
    }
    request = dataclasses.replace(
        request,
        target=request.target or (None if request.labels else model.target_names),
        weight=request.weight or model.weight_name,
        stream=bool(request.stream),
    )
    return model, request, dataclasses.replace(model.settings, **given)
