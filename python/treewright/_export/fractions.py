"""What the exporters share of Quinlan's rule, which spreads a row over all of a node's branches."""

from treewright import _core

# Each class needs this much more of a mixed vote than the one before, so rounding decides no tie.
TIE_MARGIN = 1e-12


def spreads(node: _core.Node) -> bool:
    return node.split is not None and node.split.missing == "spread"


def branch_fractions(tree: _core.Tree, node: _core.Node) -> list[float]:
    """The fraction of a spread row that each child takes; none where the fractions come to rest."""
    if not spreads(node):
        return []
    return [tree.node(child).weight / node.weight for child in node.children]
