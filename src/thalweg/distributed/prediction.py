"""Predicting on the workers, a partition at a time."""

import copy
from typing import Any

import numpy as np

from thalweg._base.checks import Array
from thalweg.distributed.connection import Client, Future
from thalweg.distributed.partitions import find_partitions
from thalweg.tables.chunks import Partition


def predict(client: Client, estimator: Any, data: Any, method: str = "predict") -> list[Future]:
    """Predict on the workers of a Dask cluster.

    Parameters
    ----------
    client : distributed.Client
        Whose workers do the work.
    estimator : Classifier or Regressor
        A fitted one.
    data : path, list of paths, Dask data frame, or list of futures or delayed frames
        Every worker must see files at the same path.
    method : str, default "predict"
        The estimator's method to call, such as "predict_proba".

    Returns
    -------
    list of Future
        One for each partition, in the order of the rows. A partition with no rows gives None.
    """
    partitions, _ = find_partitions(client, data)
    on_one_thread = copy.copy(estimator)
    on_one_thread.n_jobs = 1
    # Unlike scattered data, a task's result can be made again when its worker is lost.
    function = client.submit(getattr, on_one_thread, method, pure=False)
    return [client.submit(_apply, function, each, pure=False) for each in partitions]


def _apply(function: Any, partition: Partition) -> Array | None:
    results = [function(chunk) for chunk in partition.chunks()]
    return np.concatenate(results) if results else None
