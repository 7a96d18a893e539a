"""BART's probability, the mean over draws of Φ(sum of trees), which is no sum of trees itself."""

import math

import numpy as np

from treewright import _core
from treewright._export.onnx.ensemble import Summand, add_up, leaves
from treewright._export.onnx.features import Features
from treewright._export.onnx.graph import Graph

# Φ is within 1e-18 of 0 or 1 beyond ±9, and these series are within 1e-16 of it.
_REACH, _POINTS_PER_UNIT, _DEGREE = 9, 32, 7


def probability(features: Features, posterior: _core.Posterior) -> str:
    """Rows × 1: the probability of the second class."""
    graph = features.graph
    total = graph.add_in_order(
        _draws(features, posterior, tree) for tree in range(posterior.n_trees)
    )
    latent = graph("Add", total, posterior.base[0])
    return graph("ReduceMean", normal_cdf(graph, latent), [1])


def _draws(features: Features, posterior: _core.Posterior, tree: int) -> str:
    """Rows × draws of one tree. A shape lasts many draws, and finds a row's leaf once for all."""
    graph, spells = features.graph, posterior.spells(tree)
    terms, shape_of_draw, tables = [], [], []
    for target, (shape, _, values) in enumerate(spells):
        terms.append(Summand(shape, target, lambda rank, _: rank))
        shape_of_draw += [target] * len(values)
        tables += list(values[:, leaves(shape)])
    leaf = graph.cast(add_up(features, terms, len(spells)), np.int32)
    leaf_by_draw = graph("Gather", leaf, np.array(shape_of_draw, np.int32), axis=1)
    starts = np.cumsum([0, *map(len, tables[:-1])], dtype=np.int32)
    return graph("Gather", np.concatenate(tables), graph("Add", leaf_by_draw, starts))


def normal_cdf(graph: Graph, z: str) -> str:
    """By Taylor's series about the nearest point of a grid, as onnxruntime's `Erf` is float32."""
    points = np.arange(-_REACH * _POINTS_PER_UNIT, _REACH * _POINTS_PER_UNIT + 1) / _POINTS_PER_UNIT
    density = np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)
    coefficients = [np.array([math.erfc(-point / math.sqrt(2)) / 2 for point in points])]
    for order in range(_DEGREE):
        hermite = np.polynomial.HermiteE.basis(order)(points)
        coefficients.append((-1) ** order * hermite * density / math.factorial(order + 1))

    z = graph("Clip", z, float(-_REACH), float(_REACH))
    nearest = graph("Round", graph("Mul", graph("Add", z, float(_REACH)), float(_POINTS_PER_UNIT)))
    nearest = graph.cast(nearest, np.int32)
    offset = graph("Sub", z, graph("Gather", points, nearest))
    series = graph("Gather", coefficients.pop(), nearest)
    for each in reversed(coefficients):
        series = graph("Add", graph("Mul", series, offset), graph("Gather", each, nearest))
    return series
