//! Read-only views of nodes, for Python's listings, plots and exporters.

use pyo3::prelude::*;

use crate::tree::{Node, Split, Surrogate, Test};

#[pyclass(frozen, get_all, name = "Node", module = "treewright._core")]
pub struct NodeView {
    rows: u32,
    weight: f64,
    value: f64,
    deviance: f64,
    class_weights: Vec<(u32, f64)>,
    /// The events and the exposure, in a tree of counts.
    counts: Option<(f64, f64)>,
    children: Vec<usize>,
    split: Option<Py<SplitView>>,
}

#[pyclass(frozen, get_all, name = "Split", module = "treewright._core")]
pub struct SplitView {
    test: Py<TestView>,
    surrogates: Vec<(Py<TestView>, f64, f64)>,
    missing: &'static str,
    gain: f64,
}

#[pyclass(frozen, get_all, name = "Test", module = "treewright._core")]
pub struct TestView {
    column: u32,
    kind: &'static str,
    threshold: f64,
    digits: u8,
    flipped: bool,
    sides: Vec<Vec<u32>>,
}

impl NodeView {
    pub fn new(py: Python<'_>, node: &Node) -> PyResult<Self> {
        Ok(NodeView {
            rows: node.rows,
            weight: node.weight,
            value: node.value,
            deviance: node.deviance(),
            class_weights: node.class_weights().to_vec(),
            counts: node.counts().map(|counts| (counts.events, counts.exposure)),
            children: node.children().collect(),
            split: node.split.as_ref().map(|split| split_view(py, split)).transpose()?,
        })
    }
}

pub fn split_view(py: Python<'_>, split: &Split) -> PyResult<Py<SplitView>> {
    let surrogate =
        |s: &Surrogate| Ok((test_view(py, s.column, &s.test)?, s.agreement, s.adjusted));
    let view = SplitView {
        test: test_view(py, split.column, &split.test)?,
        surrogates: split.surrogates.iter().map(surrogate).collect::<PyResult<_>>()?,
        missing: split.missing.into(),
        gain: split.gain,
    };
    Py::new(py, view)
}

fn test_view(py: Python<'_>, column: u32, test: &Test) -> PyResult<Py<TestView>> {
    let of_kind = |kind| TestView {
        column,
        kind,
        threshold: f64::NAN,
        digits: 0,
        flipped: false,
        sides: Vec::new(),
    };
    let view = match *test {
        Test::Below { threshold, digits, flipped } => {
            TestView { threshold, digits, flipped, ..of_kind("below") }
        }
        Test::AtMost { threshold } => TestView { threshold, ..of_kind("at_most") },
        Test::Present => of_kind("present"),
        Test::Levels(ref sides) => TestView { sides: sides.to_vec(), ..of_kind("levels") },
        Test::EachLevel { .. } => of_kind("each_level"),
    };
    Py::new(py, view)
}
