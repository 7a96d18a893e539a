"""CART with surrogate splits, as R's `rpart` grows it."""

from typing import Any

from treewright._data.response import ResponseKind
from treewright._data.training import prepare
from treewright._learners.binary import grow
from treewright._learners.signature import learner
from treewright._models.tree import Tree
from treewright._settings.cart import CartSettings
from treewright._settings.criterion import check_counts, criterion_for


@learner(CartSettings)
def cart(formula: Any, data: Any, given: CartSettings) -> Tree:
    """Grows a CART tree from `(formula, data)` or `(X, y)`, keeping rows with missing values.

    `criterion` is "gini" (the default for classes), "entropy", "gain_ratio", "misclass" or
    "squared_error". Splits are kept only if they cut the risk by `cp` times the root's per leaf.
    `max_leaves` grows the best splits first. `priors` gives each class's share, and `loss[i][j]`
    the cost of answering class j when the truth is class i; both follow the order of `classes`,
    or are mappings by label.

    Counts over an `exposure`, and "Surv(time, event) ~ .", split by the "poisson" criterion. Each
    rate is shrunk towards the root's by a prior whose coefficient of variation is `shrink`; 0 is
    none. By default the prior is worth one event or, if the response is not whole numbers, its
    least amount above zero.
    """
    task, unusable = given.task, given.style.unusable
    prepared = prepare(
        formula, data, task, given.weights, unusable, exposure=given.exposure, threads=given.threads
    )
    schema = prepared.schema
    if (
        criterion_for(schema, given.criterion) == "poisson"
        and schema.kind is not ResponseKind.SURVIVAL
    ):
        check_counts(schema, prepared.training.response.min())
        given = given.with_shrink_for(prepared.training.response)
    return grow(given, prepared)
