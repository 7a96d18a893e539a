//! Boosters that another library trained.

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::run::{run, run_over, try_collect};
use super::table::SignatureArg;
use crate::format::{Saved, Writer};
use crate::model::boosting::{Booster, Ensemble};
use crate::tree::{Missing, Node, Split, Test, Tree};

/// Python's `ImportedNode`: its rows, weight, value and split. Only a leaf's first three are read.
#[derive(FromPyObject)]
pub struct NodeArg(u32, f64, f64, Option<(SplitArg, u32)>);

/// Python's `ImportedSplit`: the column, the greatest number that goes left, the level codes of
/// each side, whether a missing value goes left, and the gain.
#[derive(FromPyObject)]
pub struct SplitArg(usize, f64, Option<(Vec<u32>, Vec<u32>)>, bool, f64);

impl From<SplitArg> for Split {
    fn from(SplitArg(column, edge, sides, missing_is_left, gain): SplitArg) -> Self {
        let test = match sides {
            Some((left, right)) => Test::levels(left, right),
            None if edge == f64::INFINITY => Test::Present,
            None => Test::Below { threshold: edge.next_up(), digits: 0, flipped: false },
        };
        Split::new(column, test, if missing_is_left { Missing::Left } else { Missing::Right }, gain)
    }
}

impl From<NodeArg> for Node {
    fn from(NodeArg(rows, weight, value, fork): NodeArg) -> Self {
        let leaf = Node::of_numbers(rows, weight, value, 0.0);
        let Some((question, first_child)) = fork else { return leaf };
        Node { split: Some(question.into()), first_child, ..leaf }
    }
}

/// The payload from which `Booster.load` makes the model. `trees` yields each tree's nodes.
#[pyfunction]
pub fn assemble_booster<'py>(
    link: &str,
    base: Vec<f64>,
    trees: &Bound<'py, PyAny>,
    schema: SignatureArg,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let link = link.parse().map_err(|_| PyValueError::new_err(format!("no link is {link:?}")))?;
    let (py, signature) = (trees.py(), schema.signature());
    let of_member = signature.of_score();
    let mut ensemble = Ensemble { link, base, trees: Vec::new() };
    for nodes in trees.try_iter()? {
        let nodes = nodes?.cast_into::<PyList>()?;
        let nodes =
            try_collect(nodes.iter().map(|node| node.extract::<NodeArg>().map(Node::from)))?;
        let mut tree = Tree { nodes };
        run_over(py, tree.nodes.len(), || tree.validate(&of_member))??;
        tree.fill_inner_nodes();
        ensemble.trees.push(tree);
    }
    let payload = run(py, 1, |_| {
        let mut payload = Vec::new();
        Booster::new(ensemble, None, signature).write(&mut Writer(&mut payload))?;
        Ok(payload)
    })?;
    Ok(PyArray1::from_vec(py, payload))
}
