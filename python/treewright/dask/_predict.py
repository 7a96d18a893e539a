"""Prediction over a Dask frame, partition by partition."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.utils import make_meta

from treewright._fitted.record import record_of
from treewright._models.base import Model
from treewright.dask._partitions import is_frame, select


def predict(model: Model, frame: Any, *, threshold: float | None = None) -> Any:
    """A lazy Dask series of any model's values or labels, with the frame's index."""
    return _map(partial(_answers, threshold=threshold), model, frame)


def predict_proba(model: Model, frame: Any) -> Any:
    """A lazy Dask frame of probabilities, with a column for each entry of `model.classes`."""
    return _map(_probabilities, model, frame)


def _map(answer: Callable[[Any, Model], Any], model: Model, frame: Any) -> Any:
    if not isinstance(model, Model) or not is_frame(frame):
        raise TypeError("give a fitted model and then a Dask data frame")
    needed = select(frame, record_of(model).schema.columns)
    # One task holds the model, so that each worker gets it once. It poses as a series of one
    # partition, since before Dask 2025.5 `map_partitions` hands on a delayed value uncomputed.
    held = dask.delayed(model, traverse=False)
    shared = dd.from_delayed([held], meta=pd.Series(dtype=float), verify_meta=False)
    return needed.map_partitions(answer, shared, meta=answer(make_meta(needed), model))


# One thread each, since Dask runs as many partitions at once as a worker has threads.
def _answers(partition: Any, model: Model, threshold: float | None) -> Any:
    dtype = None if model.classes is None else pd.Series(model.classes).dtype
    answers = model.predict(partition, threshold=threshold, n_jobs=1)
    return pd.Series(answers, partition.index, dtype, model.response)


def _probabilities(partition: Any, model: Model) -> Any:
    return pd.DataFrame(model.predict_proba(partition, n_jobs=1), partition.index, model.classes)
