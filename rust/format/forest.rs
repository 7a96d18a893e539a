//! Forests.

use super::{Reader, Saved, Version, Writer};
use crate::data::Signature;
use crate::layout::{v1, v2};
use crate::model::forest::{Forest, Member, OutOfBag, Record};
use crate::support::error::{Result, require};

impl Saved for Forest {
    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.put_list(&self.members, |writer, member| writer.put(stored(&member.record)))?;
        let OutOfBag { predictions, curve, confusion, calibration } = &self.out_of_bag;
        writer.put(v2::OutOfBag {
            predictions: predictions.into(),
            curve: curve.into(),
            confusion: confusion.clone().into_iter().collect(),
            calibration: calibration.into(),
        })?;
        writer.put(&self.floors)
    }

    fn read(reader: &mut Reader, signature: Signature) -> Result<Self> {
        let records = reader.take_list(|reader| reader.take().map(restored))?;
        require(!records.is_empty(), "a forest has no trees")?;
        let width = signature.response.width();
        let (v2::OutOfBag { predictions, curve, confusion, calibration }, floors) =
            match reader.version {
                Version::One => (upgraded(reader.take()?), vec![0.0; width]),
                Version::Two | Version::Three => reader.take()?,
            };
        let most = if signature.response.has_classes() { 1.0 } else { f64::INFINITY };
        require(
            floors.len() == width
                && floors.iter().all(|&floor| floor >= 0.0)
                && floors.iter().sum::<f64>() < most,
            "the least probabilities are not valid",
        )?;
        let out_of_bag = OutOfBag {
            predictions: predictions.into(),
            curve: curve.into(),
            confusion: confusion.into_iter().collect(),
            calibration: calibration.into(),
        };
        out_of_bag.validate(signature.response)?;
        let members = Member::restore_all(records, &signature)?;
        Ok(Forest::new(signature, members, out_of_bag, floors))
    }
}

fn upgraded(old: v1::OutOfBag) -> v2::OutOfBag {
    let v1::OutOfBag { predictions, curve, confusion, calibration } = old;
    let confusion = confusion.into_iter().map(|(cell, count)| (cell, count as f64)).collect();
    v2::OutOfBag { predictions, curve, confusion, calibration }
}

pub fn stored(record: &Record) -> v1::Member<'_> {
    v1::Member {
        archive: (&record.archive).into(),
        leaf_responses: (&record.leaf_responses).into(),
        gains: (&record.gains).into(),
        permutation_importance: (&record.permutation_importance).into(),
    }
}

pub fn restored(member: v1::Member) -> Record {
    Record {
        archive: member.archive.into(),
        leaf_responses: member.leaf_responses.into(),
        gains: member.gains.into(),
        permutation_importance: member.permutation_importance.into(),
    }
}
