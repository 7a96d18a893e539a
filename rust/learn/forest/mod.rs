//! Bagging and random forests (Breiman 1996 and 2001), with exact splits.

mod archive;
mod growth;
mod member;
mod out_of_bag;
mod permutation;
mod prediction;
mod quantiles;

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::{Signature, Training};
use crate::error::{Result, require};
use crate::job::Job;
use crate::tree::{Term, TreeSum};
pub use growth::{Settings, grow};
pub use member::{Member, Record};
pub use out_of_bag::OutOfBag;

pub struct Forest {
    pub signature: Signature,
    pub members: Vec<Member>,
    pub out_of_bag: OutOfBag,
    leaf_samples: OnceLock<Vec<quantiles::LeafSamples>>,
}

#[derive(Serialize, Deserialize)]
struct Saved<'a> {
    records: Vec<Cow<'a, Record>>,
    out_of_bag: Cow<'a, OutOfBag>,
}

impl Forest {
    /// Joins the members that [`grow`] gave for the indexes from zero, and judges them out of bag.
    pub fn assemble(
        mut members: Vec<Member>,
        training: &Training,
        settings: &Settings,
        job: &Job,
    ) -> Result<Self> {
        let out_of_bag = OutOfBag::new(&members, training, settings, job)?;
        members.iter_mut().for_each(|member| member.ranks = Vec::new());
        Ok(Forest::new(training.signature(), members, out_of_bag))
    }

    /// Pools forests that were grown on different rows.
    pub fn pool(forests: &[&Forest]) -> Result<Self> {
        let signature = forests[0].signature.clone();
        let records = forests.iter().flat_map(|forest| &forest.members).map(|m| m.record.clone());
        let members = Member::restore_all(records.collect(), &signature)?;
        let out_of_bag = OutOfBag::pool(forests.iter().map(|forest| &forest.out_of_bag));
        Ok(Forest::new(signature, members, out_of_bag))
    }

    fn new(signature: Signature, members: Vec<Member>, out_of_bag: OutOfBag) -> Self {
        Forest { signature, members, out_of_bag, leaf_samples: OnceLock::new() }
    }

    /// For each column, the mean over the members of one of their scores.
    pub fn mean_scores(&self, scores: impl Fn(&Record) -> &[(u32, f64)]) -> Vec<f64> {
        let mut means = vec![0.0; self.signature.kinds.len()];
        for &(column, score) in self.members.iter().flat_map(|member| scores(&member.record)) {
            means[column as usize] += score / self.members.len() as f64;
        }
        means
    }

    fn saved(&self) -> Saved<'_> {
        let records = self.members.iter().map(|member| Cow::Borrowed(&member.record)).collect();
        Saved { records, out_of_bag: Cow::Borrowed(&self.out_of_bag) }
    }

    pub fn from_bytes(bytes: &[u8], signature: Signature) -> Result<Self> {
        let saved: Saved = postcard::from_bytes(bytes)?;
        require(!saved.records.is_empty(), "a forest has no trees")?;
        saved.out_of_bag.validate(signature.classes)?;
        let records = saved.records.into_par_iter().map(Cow::into_owned).collect();
        let members = Member::restore_all(records, &signature)?;
        Ok(Forest::new(signature, members, saved.out_of_bag.into_owned()))
    }
}

impl TreeSum for Forest {
    fn base(&self) -> Vec<f64> {
        vec![0.0; self.signature.classes.max(1)]
    }

    fn terms(&self) -> usize {
        self.members.len()
    }

    fn term(&self, index: usize) -> Term<'_> {
        Term {
            tree: Cow::Owned(self.members[index].tree()),
            scale: 1.0 / self.members.len() as f64,
            output: (self.signature.classes == 0).then_some(0),
        }
    }
}
