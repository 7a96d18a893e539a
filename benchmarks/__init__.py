"""Side-by-side measurements of treewright and its peers."""
