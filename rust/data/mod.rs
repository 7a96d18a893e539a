//! Columns as the learners see them.

pub mod bins;
mod table;

pub use table::{Column, Kind, Response, Signature, Table, Training, order_key};
