//! The `treewright._core` extension module: the only code that knows of Python.

mod bart;
mod binary;
mod boost;
mod chance;
mod columns;
mod concordance;
mod derived;
mod engine;
mod forest;
mod import;
mod members;
mod node;
mod quinlan;
mod row;
mod run;
mod shap;
mod stream;
mod table;
mod tree;

#[pyo3::pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use super::{
        bart::{PyPosterior, fit_bart},
        binary::{PyLearner, PyPrunePath},
        boost::{
            PyBins, PyBooster, PyRows, bin_part, bin_table, choose_bins, cox_baseline, fit_boost,
            fit_remote, merge_sketches, race_boost, sketch_columns,
        },
        chance::gain_by_chance,
        concordance::concordance,
        derived::{PyDerivation, calendar_part, find_directions},
        engine::PyEngine,
        forest::PyForest,
        import::assemble_booster,
        members::apply_members,
        node::{NodeView, SplitView, TestView},
        quinlan::{fit_c45, fit_id3, quinlan_competitors},
        row::RowReader,
        run::{all_cores, available_memory, instruction_set, seconds_spun, usable_cores},
        shap::explain,
        table::{count_missing, r_permutation, row_keys},
        tree::PyTree,
    };
}
