//! Deviance trees, by the rules of R's `tree`.

use super::competitors::{Competitors, NO_LIMITS};
use super::grow::{GrowthRules, Limits, TreeGrower};
use super::{Learner, WholeTable};
use crate::data::{CodedRows, ResponseKind, Training};
use crate::split::{self, Criterion, NLogN, NodeSearch, SplitConstraints};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Node, ROUNDING, Split, Test, Tree};

#[derive(Clone, serde::Deserialize)]
pub struct Settings {
    pub mincut: usize,
    pub minsize: usize,
    pub mindev: f64,
}

#[derive(Clone)]
struct DevianceRules {
    mincut: usize,
    response: ResponseKind,
    min_drop: f64,
}

impl Learner for Settings {
    fn grow(
        &self,
        training: &Training,
        coded: &mut CodedRows,
        _: WholeTable,
        job: &Job,
    ) -> Result<Tree> {
        let response = training.response.kind();
        let (criterion, _) = criterion_for(response);
        let n_log_n = &NLogN::new(criterion, coded.rows().len());
        let min_drop = if self.mindev > 0.0 {
            self.mindev * split::scorer(training, criterion, n_log_n).load(coded.rows()).deviance()
        } else {
            0.0
        };
        let min_split_rows = self.minsize.max(self.mincut.saturating_mul(2));
        let limits = Limits { min_split_rows, max_depth: usize::MAX };
        let rules = DevianceRules { mincut: self.mincut, response, min_drop };
        let mut tree =
            TreeGrower { training, criterion, n_log_n, limits, job }.grow(coded, &rules)?;
        if response.has_classes() {
            (0..tree.nodes.len()).for_each(|parent| break_tied_votes(&mut tree, parent));
        }
        Ok(tree)
    }

    fn competitors(
        &self,
        training: &Training,
        node: &mut CodedRows,
        job: &Job,
    ) -> Result<Vec<Split>> {
        let response = training.response.kind();
        let (criterion, _) = criterion_for(response);
        let n_log_n = &NLogN::new(criterion, node.rows().len());
        let finish = |split, _: &Node, search: &mut NodeSearch| finish(response, split, search);
        let grower = TreeGrower { training, criterion, n_log_n, limits: NO_LIMITS, job };
        Competitors { min_leaf_rows: self.mincut, finish, found: vec![] }.find(&grower, node)
    }
}

/// The criterion, and the deviance for each unit of its gain.
fn criterion_for(response: ResponseKind) -> (Criterion, f64) {
    if response.has_classes() { (Criterion::Entropy, 2.0) } else { (Criterion::SquaredError, 1.0) }
}

impl GrowthRules for DevianceRules {
    fn split(&mut self, node: &Node, search: &mut NodeSearch) -> Option<Split> {
        if self.min_drop > 0.0 && node.deviance() <= self.min_drop {
            return None;
        }
        let min_gain = self.min_drop / criterion_for(self.response).1 + search.tolerance;
        let best = search.best(SplitConstraints::plain(self.mincut, min_gain))?;
        let split = search.apply(best);
        Some(finish(self.response, split, search))
    }
}

/// Makes an applied split's gain a drop in deviance, and orders its sides.
fn finish(response: ResponseKind, mut split: Split, search: &mut NodeSearch) -> Split {
    // Where no order of the levels decides, the left side is the one with the first level.
    if let Test::Levels(sides) = &split.test
        && (response.width() > 2 || sides[0].len() + sides[1].len() == 2)
        && sides[1][0] < sides[0][0]
    {
        search.flip(&mut split);
    }
    Split { gain: split.gain * criterion_for(response).1, ..split }
}

/// A child's tied vote goes to the class that was rarer in the parent, and then to the first.
fn break_tied_votes(tree: &mut Tree, parent: usize) {
    for child in tree.nodes[parent].children() {
        let (node, parent) = (&tree.nodes[child], &tree.nodes[parent]);
        let most = node.class_weight(node.value as u32) * (1.0 - ROUNDING);
        let tied = node.class_weights().iter().filter(|entry| entry.1 >= most).map(|entry| entry.0);
        let is_rarer = |a, b| parent.class_weight(a) < parent.class_weight(b) * (1.0 - ROUNDING);
        let winner = tied.reduce(|best, next| if is_rarer(next, best) { next } else { best });
        tree.nodes[child].value = winner.map_or(node.value, f64::from);
    }
}
