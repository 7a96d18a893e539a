//! A saved model's payload on its way to and from Python, without a second copy of it.

use std::io::{self, BufWriter, Write};

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::run::{Bytes, require_reserve};
use crate::support::error::Result;

const PIECE_BYTES: usize = 1 << 20;

/// A view of part of a file's bytes.
pub type PayloadArg<'py> = PyReadonlyArray1<'py, u8>;

struct Callback<'a, 'py> {
    write: &'a Bound<'py, PyAny>,
    /// The serialiser would drop it.
    raised: Option<PyErr>,
}

impl Write for Callback<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (py, piece) = (self.write.py(), &bytes[..bytes.len().min(PIECE_BYTES)]);
        if self.raised.is_none() {
            let ready = py.check_signals().and_then(|()| Ok(require_reserve()?));
            self.raised = ready.and_then(|()| self.write.call1((Bytes(piece),))).err();
        }
        if self.raised.is_none() { Ok(piece.len()) } else { Err(io::ErrorKind::Other.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives all that `work` writes to a Python function, in pieces.
pub fn write_through(
    write: &Bound<'_, PyAny>,
    work: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> PyResult<()> {
    require_reserve()?;
    let mut callback = Callback { write, raised: None };
    // Dropping the buffer writes its last piece.
    let outcome = work(&mut BufWriter::with_capacity(PIECE_BYTES, &mut callback));
    callback.raised.map_or_else(|| Ok(outcome?), Err)
}
