"""Pictures. Importing this package imports matplotlib, so `plots()` does it only when asked."""

from treewright._plots import errors, influence, regions, tree_picture


class Plots:
    tree = staticmethod(tree_picture.draw_tree)
    partition = staticmethod(regions.partition)
    cross_validation = staticmethod(errors.cross_validation)
    confusion = staticmethod(errors.confusion)
    tuning = staticmethod(errors.tuning)
    fit_course = staticmethod(errors.fit_course)
    importance = staticmethod(influence.importance)
    dependence = staticmethod(influence.dependence)
