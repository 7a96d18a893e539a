//! The mean of two boosters' scores, as one booster.

use super::boosting::{Booster, Curves, Ensemble};
use crate::support::error::{Error, Result};
use crate::tree::{Stats, Tree};

impl Booster {
    /// The two take turns, this one first, so that the first rounds are a blend too. It has as many
    /// rounds as `other`, or one more.
    ///
    /// The loss of a blend is not known without its rows. Its curves are the mean of the two
    /// models' own, which the blend's does not exceed if the loss is convex.
    pub fn blended(&self, other: &Booster) -> Result<Booster> {
        let (first, second) = (&self.ensemble, &other.ensemble);
        let is_match = (&self.signature, first.link) == (&other.signature, second.link)
            && (other.rounds()..=other.rounds() + 1).contains(&self.rounds());
        if !is_match {
            return Err(Error::Invalid("the models do not match".into()));
        }
        let (rounds, outputs) = (self.rounds() + other.rounds(), self.outputs());
        let of_round =
            |round: usize| &[first, second][round % 2].trees[round / 2 * outputs..][..outputs];
        let trees = (0..rounds).flat_map(of_round).map(halved).collect();
        let base = first.base.iter().zip(&second.base).map(|(a, b)| (a + b) / 2.0).collect();
        let mean = |first: &[f64], second: &[f64]| {
            let after = |round: usize| {
                Some((first.get(round / 2)? + second.get(round.saturating_sub(1) / 2)?) / 2.0)
            };
            (0..rounds).map_while(after).collect()
        };
        let curves = self.curves.as_ref().zip(other.curves.as_ref()).map(|(a, b)| Curves {
            train: mean(&a.train, &b.train),
            validation: mean(&a.validation, &b.validation),
            best_rounds: rounds,
        });
        Ok(Booster::new(Ensemble { link: first.link, base, trees }, curves, self.signature.clone()))
    }
}

fn halved(tree: &Tree) -> Tree {
    let mut tree = tree.clone();
    for node in &mut tree.nodes {
        node.value /= 2.0;
        node.split.iter_mut().for_each(|split| split.gain /= 2.0);
        if let Stats::Numeric { squared_error } = &mut node.stats {
            *squared_error /= 4.0;
        }
    }
    tree
}
