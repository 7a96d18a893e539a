//! The `treewright._core` extension module: the only code that knows of Python.

mod bart;
mod binary;
mod boost;
mod engine;
mod forest;
mod node;
mod quinlan;
mod row;
mod run;
mod shap;
mod table;
mod tree;

use numpy::PyArray1;
use pyo3::prelude::*;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

const SUBMODULES: [(&str, Register); 4] = [
    ("bart", bart::register),
    ("boost", boost::register),
    ("quinlan", quinlan::register),
    ("shap", shap::register),
];

#[pyfunction]
fn draw_tickets(py: Python<'_>, rows: u32, seed: u32) -> PyResult<Bound<'_, PyArray1<u32>>> {
    Ok(PyArray1::from_vec(py, run::run(py, 1, |job| crate::r_permutation::draw(rows, seed, job))?))
}

#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<binary::PyLearner>()?;
    module.add_class::<binary::PyPrunePath>()?;
    module.add_class::<forest::PyForest>()?;
    module.add_class::<node::NodeView>()?;
    module.add_class::<node::SplitView>()?;
    module.add_class::<node::TestView>()?;
    module.add_class::<row::RowReader>()?;
    module.add_class::<tree::PyTree>()?;
    module.add_class::<engine::PyEngine>()?;
    module.add_function(wrap_pyfunction!(draw_tickets, module)?)?;
    module.add_function(wrap_pyfunction!(run::usable_cores, module)?)?;
    module.add_function(wrap_pyfunction!(table::count_missing, module)?)?;

    let importable = module.py().import("sys")?.getattr("modules")?;
    for (name, register) in SUBMODULES {
        let path = format!("treewright._core.{name}");
        let submodule = PyModule::new(module.py(), &path)?;
        register(&submodule)?;
        module.setattr(name, &submodule)?;
        importable.set_item(path, submodule)?;
    }
    Ok(())
}
