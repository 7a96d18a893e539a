"""Boosting, forests and prediction on a Dask cluster. The models are the ordinary ones."""

from treewright import _checks

_checks.extra("distributed", "dask")

from treewright.dask._boost import boost  # noqa: E402
from treewright.dask._cluster import WorkerLostError  # noqa: E402
from treewright.dask._forest import forest  # noqa: E402
from treewright.dask._predict import predict, predict_proba  # noqa: E402

__all__ = ["WorkerLostError", "boost", "forest", "predict", "predict_proba"]
