//! The payload of a saved file: written in the latest of the [`crate::layout`]s, and read in any.

mod bart;
mod boosting;
pub mod forest;
mod tree;

use std::io::Write;

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use crate::data::Signature;
use crate::model::Model;
use crate::support::error::{Result, require};

#[derive(Clone, Copy, Debug, PartialEq, strum::FromRepr)]
#[repr(u32)]
pub enum Version {
    One = 1,
    Two,
    Three,
}

pub trait Saved: Model {
    /// Writes piece by piece, so that no second copy of the model is held.
    fn write(&self, writer: &mut Writer) -> Result<()>;

    /// Checks all that prediction relies on.
    fn read(reader: &mut Reader, signature: Signature) -> Result<Self>
    where
        Self: Sized;
}

pub fn load<M: Saved>(payload: &[u8], version: Version, signature: Signature) -> Result<M> {
    let mut reader = Reader { bytes: payload, version };
    let model = M::read(&mut reader, signature)?;
    require(reader.bytes.is_empty(), "it has bytes to spare")?;
    Ok(model)
}

pub struct Writer<'a>(pub &'a mut dyn Write);

impl Writer<'_> {
    fn put(&mut self, record: impl Serialize) -> Result<()> {
        Ok(postcard::serialize_with_flavor(&record, self)?)
    }

    fn put_list<'a, T>(
        &mut self,
        items: &'a [T],
        put: impl Fn(&mut Self, &'a T) -> Result<()>,
    ) -> Result<()> {
        self.put(items.len())?;
        items.iter().try_for_each(|item| put(self, item))
    }
}

/// Unlike `postcard::to_io`, it does not flush after each record.
impl Flavor for &mut Writer<'_> {
    type Output = ();

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.write_all(bytes).map_err(|_| postcard::Error::SerializeBufferFull)
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    version: Version,
}

impl<'a> Reader<'a> {
    fn take<T: Deserialize<'a>>(&mut self) -> Result<T> {
        let record;
        (record, self.bytes) = postcard::take_from_bytes(self.bytes)?;
        Ok(record)
    }

    /// The length in the file is not trusted for an allocation.
    fn take_list<T>(&mut self, take: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let length: usize = self.take()?;
        let mut items: Vec<T> = (0..length).map(|_| take(self)).collect::<Result<_>>()?;
        items.shrink_to_fit();
        Ok(items)
    }
}
