//! Columns as the learners see them.

pub mod bins;
mod sorted;
mod sorter;
mod table;

pub use sorted::{Packing, SortedColumns, SortedList};
pub use sorter::Sorter;
pub use table::{Column, Kind, Response, Signature, Table, Training, order_key};
