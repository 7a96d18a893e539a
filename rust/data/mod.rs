//! Columns as the learners see them.

pub mod bins;
mod by_position;
mod partition;
mod ranks;
mod sorted;
mod sorter;
mod table;

pub use by_position::{ByPosition, Lookup};
pub use partition::{encode_move, partition};
pub use ranks::{MAX_RANKS, Ranks};
pub use sorted::{Packing, SortedColumns, SortedList};
pub use sorter::Sorter;
pub use table::{Column, Kind, Response, Signature, Table, Training, order_key};
