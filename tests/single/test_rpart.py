"""Priors, loss, weights and missing values against answers recorded from rpart."""

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tables import recorded, rpart_tables

CASES = recorded("rpart")


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=[f"{c['table']}{list(c['controls'])}" for c in CASES])
def test_cart_agrees_with_rpart(case):
    both = rpart_tables(**case["table"])
    train, new = both[both.new == 0], both[both.new == 1]
    fit = tw.cart("y ~ smooth + tied + few + many", train, cp=0.02, **case["controls"])

    assert str(fit).splitlines()[5:] == case["listing"]
    values = fit.predict(new) if fit.classes is None else fit.predict_proba(new).ravel()
    np.testing.assert_allclose(values, np.array(case["values"].split(), float), rtol=1e-9)
    if fit.classes is not None:
        assert fit.predict(new).tolist() == case["labels"].split()
    credited = {name: score for name, score in fit.importance().items() if score}
    assert credited == pytest.approx(case["importance"], rel=1e-9)


def test_pandas_priors_and_loss_go_by_their_labels():
    priors = pd.Series({"male": 0.8, "female": 0.2})
    loss = pd.DataFrame([[0, 10], [1, 0]], index=priors.index, columns=priors.index)
    fit = tw.cart("sex ~ .", tw.datasets.penguins(), priors=priors, loss=loss)
    assert (fit.settings["priors"], fit.settings["loss"]) == ([0.2, 0.8], [[0, 1], [10, 0]])
