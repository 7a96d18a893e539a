//! A fitted forest: the mean of its members.

mod archive;
mod assessment;
mod member;
mod mixture;
mod out_of_bag;
mod prediction;
mod quantiles;
mod survival;

use std::borrow::Cow;
use std::sync::LazyLock;

use once_cell::race::OnceBox;

use crate::data::Signature;
use crate::support::error::Result;
use crate::tree::{ScaledTree, TreeSum};
pub use assessment::{Assessment, Calibration, unstretched};
pub use member::{Member, Record, columns_read, kept_responses, kept_times, responses_for};
pub use mixture::{LeafResponse, LeafSamples};
pub use out_of_bag::OutOfBag;
pub use prediction::{VoteLayout, max_block_rows};

pub struct Forest {
    pub signature: Signature,
    pub members: Vec<Member>,
    pub out_of_bag: OutOfBag,
    /// By class, the probability that it has without a vote. For numbers there is one floor, which
    /// is added to every answer, and is zero unless they are Poisson rates.
    pub floors: Vec<f64>,
    /// What is left for the votes, after the floors of the classes.
    vote_weight: f64,
    assessment: OnceBox<Assessment>,
    columns: OnceBox<Vec<usize>>,
    leaf_samples: OnceBox<Vec<mixture::LeafSamples>>,
}

impl Forest {
    /// Pools forests that were grown on alike samples of one table, and have been assessed.
    pub fn pool(forests: &[&Forest]) -> Result<Self> {
        let signature = &forests[0].signature;
        let members_of = |forests: &[&Forest]| {
            let members = forests.iter().flat_map(|forest| &forest.members);
            Member::restore_all(members.map(|member| member.record.clone()).collect(), signature)
        };
        let out_of_bag = OutOfBag::pool(forests.iter().map(|forest| &forest.out_of_bag));
        let floor = |class| forests.iter().map(|f| f.floors[class] / forests.len() as f64).sum();
        let floors = (0..signature.response.width()).map(floor).collect();
        let pooled = Forest::new(signature.clone(), members_of(forests)?, out_of_bag, floors);

        let mut permutation_importance = vec![0.0; signature.kinds.len()];
        for forest in forests {
            let share = forest.members.len() as f64 / pooled.members.len() as f64;
            let rises = &forest.assessment().permutation_importance;
            permutation_importance.iter_mut().zip(rises).for_each(|(mean, x)| *mean += share * x);
        }
        // The samples are alike, so one calibration serves for all.
        let Calibration { levels, stretch } = &forests[0].assessment().calibration;
        let stretch = stretch.as_deref().map(|stretch| members_of(&[stretch])).transpose()?;
        let stretch = stretch.map(|members| Forest::of_numbers(signature, members).into());
        let calibration = Calibration { levels: levels.clone(), stretch };
        pooled.set_assessment(Assessment { permutation_importance, calibration });
        Ok(pooled)
    }

    /// The plain mean of some regression trees on the columns of `signature`.
    pub fn of_numbers(signature: &Signature, members: Vec<Member>) -> Self {
        Forest::new(signature.of_score(), members, OutOfBag::default(), vec![0.0])
    }

    pub fn new(
        signature: Signature,
        members: Vec<Member>,
        out_of_bag: OutOfBag,
        floors: Vec<f64>,
    ) -> Self {
        let vote_weight =
            if signature.response.has_classes() { 1.0 - floors.iter().sum::<f64>() } else { 1.0 };
        let (assessment, columns, leaf_samples) = Default::default();
        Forest {
            signature,
            members,
            out_of_bag,
            floors,
            vote_weight,
            assessment,
            columns,
            leaf_samples,
        }
    }

    /// Empty until it is set.
    pub fn assessment(&self) -> &Assessment {
        static EMPTY: LazyLock<Assessment> = LazyLock::new(Assessment::default);
        self.assessment.get().unwrap_or(&EMPTY)
    }

    /// Of threads that race to assess a forest, the first wins. They all find the same.
    pub fn set_assessment(&self, assessment: Assessment) {
        self.assessment.get_or_init(|| Box::new(assessment));
    }

    /// What is added to every answer of a forest of numbers.
    pub fn floor_of_answers(&self) -> f64 {
        if self.signature.response.has_classes() { 0.0 } else { self.floors[0] }
    }

    fn columns(&self) -> &[usize] {
        let find = || Box::new(columns_read(self.members.iter(), self.signature.kinds.len()));
        self.columns.get_or_init(find)
    }

    /// For each column, the mean over the members of their scores, which are given all together.
    pub fn mean_by_column<'a>(&self, scores: impl Iterator<Item = &'a (u32, f64)>) -> Vec<f64> {
        let mut means = vec![0.0; self.signature.kinds.len()];
        for &(column, score) in scores {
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

    fn term(&self, index: usize) -> ScaledTree<'_> {
        ScaledTree {
            tree: Cow::Owned(self.members[index].tree()),
            scale: self.vote_weight / self.members.len() as f64,
            output: (!self.signature.response.has_classes()).then_some(0),
        }
    }
}
