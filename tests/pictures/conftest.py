import matplotlib
import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def untouched_settings():
    """No plot may leave matplotlib's settings changed."""
    matplotlib.use("agg")
    before = dict(matplotlib.rcParams)
    yield
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == before
