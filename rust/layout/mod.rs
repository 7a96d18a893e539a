//! The records of each file format, in postcard's wire format, apart from the structs that do the
//! work. A released version never changes. docs/file-format.md says what the fields mean.

pub mod v1;
pub mod v2;
pub mod v3;
