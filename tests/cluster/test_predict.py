import dask.dataframe as dd
import numpy as np
import pytest

import treewright as tw
import treewright.dask as twd
from learners import each_learner, usable
from tables import mixed

pytestmark = pytest.mark.slow


@each_learner()
def test_every_model_predicts_partition_by_partition(client, cut, learner):
    data = usable(learner, mixed(200, 0, classes=2, gaps=0.05)).set_index(np.arange(200) * 3)
    model, frame = learner.fit("y ~ .", data), cut(data.drop(columns="y"), 0, 70, 70)
    lazy = [twd.predict(model, frame), twd.predict_proba(model, frame)]
    labels, shares = client.compute(lazy, sync=True)
    assert labels.tolist() == model.predict(data).tolist() and labels.dtype == lazy[0].dtype
    assert np.array_equal(shares, model.predict_proba(data))
    assert list(shares.columns) == list(model.classes)
    assert labels.index.equals(data.index) and shares.index.equals(data.index)


@pytest.mark.parametrize("learn", [twd.boost, twd.forest])
def test_a_threshold_is_on_the_positive_class_of_a_fit(client, cut, learn):
    data = mixed(200, 0, classes=2)
    frame = cut(data, 50)
    model = learn("y ~ .", frame, n_trees=10, positive="class0", client=client)
    labels = client.compute(twd.predict(model, frame, threshold=0.3), sync=True)
    assert np.array_equal(labels == "class0", model.predict_proba(data)[:, 0] >= 0.3)


def test_values_join_their_frame(client, cut):
    data = mixed(200, 0)
    model, frame = tw.boost("y ~ .", data, n_trees=5), cut(data, 50)
    errors = (frame.y - twd.predict(model, frame)) ** 2
    assert client.compute(errors.mean(), sync=True) == pytest.approx(model.train_curve[-1])


@pytest.mark.parametrize("n_partitions", [1, 3])
def test_answers_keep_their_frames_divisions(client, n_partitions):
    data = mixed(90, 0)
    model, frame = tw.cart("y ~ .", data), dd.from_pandas(data, npartitions=n_partitions)
    answers = twd.predict(model, frame)
    assert answers.divisions == frame.divisions
    lazy = [answers.head(2, compute=False), answers.loc[70:], frame.assign(p=answers).p]
    for found in client.compute(lazy, sync=True):
        assert len(found) and np.array_equal(found, model.predict(data)[found.index])


def test_mistakes_are_named_before_any_work(cut):
    data = mixed(50, 0)
    model = tw.cart("y ~ .", data)
    with pytest.raises(ValueError, match="no column 'few'"):
        twd.predict(model, cut(data.drop(columns="few")))
    with pytest.raises(ValueError, match="is for classification"):
        twd.predict_proba(model, cut(data))
    with pytest.raises(TypeError, match="Dask data frame"):
        twd.predict(model, data)
