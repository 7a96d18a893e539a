//! Columns as the learners see them.

pub mod bins;
mod by_position;
mod derived;
mod distinct;
mod moves;
mod node_ranks;
mod numbers;
mod ranks;
mod row_keys;
mod sorted;
mod sorter;
mod sparse;
mod sparse_columns;
mod sparse_lists;
mod table;
mod threshold;

pub use by_position::{ByPosition, Lookup, gather};
pub use derived::{Calendar, Derivation, Derived};
pub use moves::{encode_move, partition};
pub use node_ranks::{NodeRanks, UnreadPlaces};
pub use numbers::Numbers;
pub use ranks::{Ranks, Unread};
pub use sorted::{Common, Packing, SortedColumns, SortedList};
pub use sorter::Sorter;
pub use sparse::{Sparse, Transposed};
pub use sparse_columns::Form;
pub use sparse_lists::{Positions, SparseLists};
pub use table::{
    Column, Kind, Response, ResponseKind, Signature, Table, Training, can_learn_missing,
    from_order_key, order_key,
};
pub use threshold::{Threshold, midpoint};
