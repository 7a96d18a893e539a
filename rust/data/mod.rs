//! Columns as the learners see them.

pub mod bins;
mod by_position;
mod moves;
mod ranks;
mod sorted;
mod sorter;
mod table;
mod threshold;

pub use by_position::{ByPosition, Lookup};
pub use moves::{encode_move, partition};
pub use ranks::{MAX_RANKS, Ranks};
pub use sorted::{Packing, SortedColumns, SortedList};
pub use sorter::Sorter;
pub use table::{
    Column, Kind, Response, ResponseKind, Signature, Table, Training, from_order_key, order_key,
};
pub use threshold::{Threshold, midpoint};
