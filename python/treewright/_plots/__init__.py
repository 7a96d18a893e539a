"""Pictures. This package imports matplotlib, so it is itself imported only to draw."""

from treewright import _checks

_checks.extra("matplotlib", "plot")
