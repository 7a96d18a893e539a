//! A fitted forest: the mean of its members.

mod archive;
mod member;
mod mixture;
mod out_of_bag;
mod prediction;
mod quantiles;
mod survival;

use std::borrow::Cow;

use once_cell::race::OnceBox;

use crate::data::Signature;
use crate::support::error::Result;
use crate::tree::{Term, TreeSum};
pub use member::{Member, Record, columns_read, kept_responses, kept_times, responses_for};
pub use mixture::LeafResponse;
pub use out_of_bag::OutOfBag;
pub use prediction::{VoteLayout, max_block_rows};
pub use survival::signed_time;

pub struct Forest {
    pub signature: Signature,
    pub members: Vec<Member>,
    pub out_of_bag: OutOfBag,
    /// By class, the probability that it has without a vote; the votes share out the rest. For
    /// numbers, one that is added to every answer, which is zero unless they are Poisson rates.
    pub floors: Vec<f64>,
    vote_share: f64,
    columns: OnceBox<Vec<usize>>,
    leaf_samples: OnceBox<Vec<mixture::LeafSamples>>,
}

impl Forest {
    /// Pools forests that were grown on different rows.
    pub fn pool(forests: &[&Forest]) -> Result<Self> {
        let signature = forests[0].signature.clone();
        let records = forests.iter().flat_map(|forest| &forest.members).map(|m| m.record.clone());
        let members = Member::restore_all(records.collect(), &signature)?;
        let out_of_bag = OutOfBag::pool(forests.iter().map(|forest| &forest.out_of_bag));
        let floor = |class| forests.iter().map(|f| f.floors[class] / forests.len() as f64).sum();
        let floors = (0..signature.response.width()).map(floor).collect();
        Ok(Forest::new(signature, members, out_of_bag, floors))
    }

    pub fn new(
        signature: Signature,
        members: Vec<Member>,
        out_of_bag: OutOfBag,
        floors: Vec<f64>,
    ) -> Self {
        let vote_share =
            if signature.response.has_classes() { 1.0 - floors.iter().sum::<f64>() } else { 1.0 };
        let (columns, leaf_samples) = Default::default();
        Forest { signature, members, out_of_bag, floors, vote_share, columns, leaf_samples }
    }

    fn columns(&self) -> &[usize] {
        let find = || Box::new(columns_read(self.members.iter(), self.signature.kinds.len()));
        self.columns.get_or_init(find)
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
        self.floors.clone()
    }

    fn terms(&self) -> usize {
        self.members.len()
    }

    fn term(&self, index: usize) -> Term<'_> {
        Term {
            tree: Cow::Owned(self.members[index].tree()),
            scale: self.vote_share / self.members.len() as f64,
            output: (!self.signature.response.has_classes()).then_some(0),
        }
    }
}
