"""Two small tables to try things on."""

import csv
from importlib.resources import files
from typing import Any, Literal, overload

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

__all__ = ["iris", "penguins"]

Backend = Literal["pandas", "polars", "pyarrow"]
Columns = dict[str, NDArray[Any]]


@overload
def iris(backend: None = None) -> Columns: ...
@overload
def iris(backend: Backend) -> Any: ...
def iris(backend: Backend | None = None) -> Any:
    """150 irises of three species, measured by Edgar Anderson (1935) and used by Fisher (1936).

    A dict of numpy columns, or a table of the `backend` library.
    """
    return _read("iris.csv", {"Species"}, backend)


@overload
def penguins(backend: None = None) -> Columns: ...
@overload
def penguins(backend: Backend) -> Any: ...
def penguins(backend: Backend | None = None) -> Any:
    """344 penguins of the Palmer Archipelago, with some values missing.

    Collected by Kristen Gorman and the Palmer Station LTER (Gorman, Williams and Fraser 2014), and
    published under CC0 in the R package palmerpenguins by Horst, Hill and Gorman (2020).
    A dict of numpy columns, or a table of the `backend` library.
    """
    return _read("penguins.csv", {"species", "island", "sex"}, backend)


def _read(name: str, text_columns: set[str], backend: Backend | None) -> Any:
    rows = csv.reader(files(__name__).joinpath(name).read_text("utf-8").splitlines())
    columns: dict[str, list[Any]] = {
        header: [
            (cell if header in text_columns else float(cell)) if cell else None for cell in cells
        ]
        for header, *cells in zip(*rows, strict=True)
    }
    if backend is not None:
        return nw.from_dict(columns, backend=backend).to_native()
    return {k: np.array(v, object if k in text_columns else float) for k, v in columns.items()}
