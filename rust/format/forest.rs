//! Forests.

use super::{Reader, Saved, Version, Writer};
use crate::data::Signature;
use crate::layout::{v1, v2, v3};
use crate::model::forest::{Assessment, Calibration, Forest, Member, OutOfBag, Record};
use crate::support::error::{Result, require};

impl Saved for Forest {
    fn write(&self, writer: &mut Writer) -> Result<()> {
        write_members(writer, &self.members)?;
        let OutOfBag { predictions, curve, confusion } = &self.out_of_bag;
        writer.put(v3::OutOfBag {
            predictions: predictions.into(),
            curve: curve.into(),
            confusion: confusion.clone().into_iter().collect(),
        })?;
        writer.put(&self.floors)?;
        let Assessment { permutation_importance, calibration } = self.assessment();
        writer.put(v3::Assessment {
            permutation_importance: permutation_importance.into(),
            calibration: (&calibration.levels).into(),
        })?;
        write_members(writer, calibration.stretch.as_ref().map_or(&[], |own| &own.members))
    }

    fn read(reader: &mut Reader, signature: Signature) -> Result<Self> {
        let (records, out_of_bag, floors, assessment, stretch) = match reader.version {
            Version::One | Version::Two => read_older(reader, &signature)?,
            Version::Three => {
                let records = read_records(reader)?;
                let (out_of_bag, floors, assessment) = reader.take()?;
                (records, out_of_bag, floors, assessment, read_records(reader)?)
            }
        };
        require(!records.is_empty(), "a forest has no trees")?;
        let most = if signature.response.has_classes() { 1.0 } else { f64::INFINITY };
        require(
            floors.len() == signature.response.width()
                && floors.iter().all(|&floor| floor >= 0.0)
                && floors.iter().sum::<f64>() < most,
            "the least probabilities are not valid",
        )?;
        let out_of_bag = OutOfBag {
            predictions: out_of_bag.predictions.into(),
            curve: out_of_bag.curve.into(),
            confusion: out_of_bag.confusion.into_iter().collect(),
        };
        out_of_bag.validate(signature.response)?;
        let assessment = restored_assessment(assessment, stretch, &signature)?;
        let members = Member::restore_all(records, &signature)?;
        let forest = Forest::new(signature, members, out_of_bag, floors);
        forest.set_assessment(assessment);
        Ok(forest)
    }
}

/// The parts of format 3, in order.
type Parts<'a> = (Vec<Record>, v3::OutOfBag<'a>, Vec<f64>, v3::Assessment<'a>, Vec<Record>);

fn read_older<'a>(reader: &mut Reader<'a>, signature: &Signature) -> Result<Parts<'a>> {
    let members: Vec<v1::Member> = reader.take_list(Reader::take)?;
    let mut importance = vec![0.0; signature.kinds.len()];
    for &(column, rise) in members.iter().flat_map(|own| own.permutation_importance.iter()) {
        require((column as usize) < importance.len(), "an importance is not valid")?;
        importance[column as usize] += rise / members.len() as f64;
    }
    let (v2::OutOfBag { predictions, curve, confusion, calibration }, floors) = match reader.version
    {
        Version::One => (upgraded(reader.take()?), vec![0.0; signature.response.width()]),
        _ => reader.take()?,
    };
    let record = |v1::Member { archive, leaf_responses, gains, .. }| {
        restored(v3::Member { archive, leaf_responses, gains })
    };
    Ok((
        members.into_iter().map(record).collect(),
        v3::OutOfBag { predictions, curve, confusion },
        floors,
        v3::Assessment { permutation_importance: importance.into(), calibration },
        Vec::new(),
    ))
}

fn upgraded(old: v1::OutOfBag) -> v2::OutOfBag {
    let v1::OutOfBag { predictions, curve, confusion, calibration } = old;
    let confusion = confusion.into_iter().map(|(cell, count)| (cell, count as f64)).collect();
    v2::OutOfBag { predictions, curve, confusion, calibration }
}

fn restored_assessment(
    v3::Assessment { permutation_importance: importance, calibration: levels }: v3::Assessment,
    stretch: Vec<Record>,
    signature: &Signature,
) -> Result<Assessment> {
    require(
        importance.len() == signature.kinds.len() && importance.iter().all(|x| x.is_finite()),
        "an importance is not valid",
    )?;
    require(
        levels.is_sorted() && levels.iter().all(|level| (0.0..=1.0).contains(level)),
        "the calibration is not valid",
    )?;
    let stretch = Member::restore_all(stretch, &signature.of_score())?;
    let stretch = (!stretch.is_empty()).then(|| Forest::of_numbers(signature, stretch).into());
    let calibration = Calibration { levels: levels.into(), stretch };
    Ok(Assessment { permutation_importance: importance.into(), calibration })
}

fn write_members(writer: &mut Writer, members: &[Member]) -> Result<()> {
    writer.put_list(members, |writer, member| writer.put(stored(&member.record)))
}

fn read_records(reader: &mut Reader) -> Result<Vec<Record>> {
    reader.take_list(|reader| reader.take().map(restored))
}

pub fn stored(record: &Record) -> v3::Member<'_> {
    v3::Member {
        archive: (&record.archive).into(),
        leaf_responses: (&record.leaf_responses).into(),
        gains: (&record.gains).into(),
    }
}

pub fn restored(member: v3::Member) -> Record {
    Record {
        archive: member.archive.into(),
        leaf_responses: member.leaf_responses.into(),
        gains: member.gains.into(),
    }
}
