//! A fitted forest: the mean of its members.

mod archive;
mod member;
mod out_of_bag;
mod prediction;
mod quantiles;

use std::borrow::Cow;

use once_cell::race::OnceBox;

use crate::data::Signature;
use crate::error::Result;
use crate::tree::{Term, TreeSum};
pub use member::{Member, Record, keeps_responses};
pub use out_of_bag::OutOfBag;
pub use prediction::{VoteLayout, max_block_rows};
pub use quantiles::LeafResponse;

pub struct Forest {
    pub signature: Signature,
    pub members: Vec<Member>,
    pub out_of_bag: OutOfBag,
    leaf_samples: OnceBox<Vec<quantiles::LeafSamples>>,
}

impl Forest {
    /// Pools forests that were grown on different rows.
    pub fn pool(forests: &[&Forest]) -> Result<Self> {
        let signature = forests[0].signature.clone();
        let records = forests.iter().flat_map(|forest| &forest.members).map(|m| m.record.clone());
        let members = Member::restore_all(records.collect(), &signature)?;
        let out_of_bag = OutOfBag::pool(forests.iter().map(|forest| &forest.out_of_bag));
        Ok(Forest::new(signature, members, out_of_bag))
    }

    pub fn new(signature: Signature, members: Vec<Member>, out_of_bag: OutOfBag) -> Self {
        Forest { signature, members, out_of_bag, leaf_samples: OnceBox::new() }
    }

    /// For each column, the mean over the members of one of their scores.
    pub fn mean_scores(&self, scores: impl Fn(&Record) -> &[(u32, f64)]) -> Vec<f64> {
        let mut means = vec![0.0; self.signature.kinds.len()];
        for &(column, score) in self.members.iter().flat_map(|member| scores(&member.record)) {
            means[column as usize] += score / self.members.len() as f64;
        }
        means
    }
}

impl TreeSum for Forest {
    fn base(&self) -> Vec<f64> {
        vec![0.0; self.signature.response.width()]
    }

    fn terms(&self) -> usize {
        self.members.len()
    }

    fn term(&self, index: usize) -> Term<'_> {
        Term {
            tree: Cow::Owned(self.members[index].tree()),
            scale: 1.0 / self.members.len() as f64,
            output: (!self.signature.response.has_classes()).then_some(0),
        }
    }
}
