//! Columns as the learners see them.

pub mod bins;
mod by_position;
mod coding;
mod derived;
mod distinct;
mod gatherer;
mod moves;
mod numbers;
mod ranks;
mod row_bins;
mod row_keys;
mod sorted;
mod sorter;
mod sparse;
mod sparse_columns;
mod sparse_lists;
mod table;
mod threshold;

pub use by_position::{ByPosition, Lookup, gather};
#[cfg(test)]
pub use coding::FORCED_METHOD;
pub use coding::{CodedRows, Coding, LaneColumns, Method, RankBlock, Reading};
pub use derived::{Calendar, Derivation, Derived};
pub use gatherer::Gatherer;
pub use moves::{encode_move, partition};
pub use numbers::Numbers;
pub use ranks::Ranks;
pub use row_bins::{BinFinder, RowBins};
pub use sorted::{Common, Packing, SortedColumns, SortedList};
pub use sorter::Sorter;
pub use sparse::{ByRow, Sparse, SparseRows, Transposed};
pub use sparse_lists::{Positions, SparseLists};
pub use table::{
    Column, Kind, Response, ResponseKind, Signature, Table, Training, can_learn_missing,
    from_order_key, order_key,
};
pub use threshold::{Threshold, midpoint};
