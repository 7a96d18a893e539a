from treewright._core import Training, Tree

__all__ = ["c45", "id3"]

def c45(
    training: Training, min_leaf_rows: int, confidence: tuple[float, float] | None, threads: int
) -> Tree: ...
def id3(training: Training, max_depth: int, threads: int) -> Tree: ...
