"""Training and predicting on a Dask cluster."""

from thalweg._base.extras import needed

with needed("dask"):
    from thalweg.distributed.connection import connect
    from thalweg.distributed.prediction import predict

__all__ = ["connect", "predict"]
