"""Fast, exact tree models on data frames."""

from treewright._learners.bart import bart
from treewright._learners.boost import boost
from treewright._learners.quinlan import c45, id3
from treewright._models.bart import Bart
from treewright._models.base import Model, load
from treewright._models.boosting import Boosting

__all__ = ["Bart", "Boosting", "Model", "bart", "boost", "c45", "id3", "load"]
