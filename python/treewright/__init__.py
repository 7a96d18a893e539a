"""Fast, exact tree models on data frames."""

from treewright import datasets
from treewright._app import tune_tree
from treewright._evaluation.cross_validation import HeldOut, cross_validate
from treewright._evaluation.partition import divide_train_test
from treewright._evaluation.pruning import CrossValidation
from treewright._evaluation.trial import Trial, try_tree
from treewright._evaluation.tune import tune
from treewright._import.lightgbm import from_lightgbm
from treewright._import.xgboost import from_xgboost
from treewright._learners.bart import bart
from treewright._learners.boosting.fit import boost
from treewright._learners.cart import cart
from treewright._learners.forest import bagging, forest
from treewright._learners.quinlan import c45, id3
from treewright._learners.tree import tree
from treewright._models.bart import Bart
from treewright._models.base import Model, load
from treewright._models.boosting import Boosting
from treewright._models.forest import Forest
from treewright._models.tree import Tree

__all__ = [
    "Bart",
    "Boosting",
    "CrossValidation",
    "Forest",
    "HeldOut",
    "Model",
    "Tree",
    "Trial",
    "bagging",
    "bart",
    "boost",
    "c45",
    "cart",
    "cross_validate",
    "datasets",
    "divide_train_test",
    "forest",
    "from_lightgbm",
    "from_xgboost",
    "id3",
    "load",
    "tree",
    "try_tree",
    "tune",
    "tune_tree",
]
