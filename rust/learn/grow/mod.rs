//! Greedy binary growth. A learner supplies the [`GrowthRules`]; this supplies the order of work.
//!
//! Growth leaves the rows in the order of the leaves, from left to right.

mod node_rows;
mod subtree;
mod task;
mod top;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::data::{CodedRows, Training, order_key};
use crate::split::{self, Criterion, NLogN, NodeSearch, Scorer};
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Node, Split, Tree};
use subtree::Workspace;
use task::{NodeTask, children};

/// A node with less [work](crate::data::Coding::work) is not worth sharing between threads.
const MIN_SHARED_WORK: usize = 1 << 16;

pub trait GrowthRules {
    /// Corrects the description that the scorer gave of a node.
    fn describe(&self, _node: &mut Node) {}

    /// The share of the columns that a search reads.
    fn share_read(&self) -> f64 {
        1.0
    }

    /// The split of an impure node that is within the limits, applied by the search.
    fn split(&mut self, node: &Node, search: &mut NodeSearch) -> Option<Split>;
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub min_split_rows: usize,
    pub max_depth: usize,
}

pub struct TreeGrower<'a> {
    pub training: &'a Training<'a>,
    pub criterion: Criterion,
    pub n_log_n: &'a NLogN,
    pub limits: Limits,
    pub job: &'a Job,
}

impl<'a> TreeGrower<'a> {
    /// Grows a tree on this thread, in the memory of a `spare` one. The scorer is the criterion's,
    /// unless one is given.
    pub fn grow_alone(
        &self,
        coded: &mut CodedRows,
        rules: &mut impl GrowthRules,
        scorer: Option<Box<dyn Scorer + '_>>,
        spare: Vec<Node>,
    ) -> Result<Tree> {
        let (root, tree_columns) = NodeTask::root(coded);
        let mut workspace = scorer.map_or_else(|| self.workspace(), Workspace::new);
        self.grow_subtree(root, tree_columns, rules, &mut workspace, spare)
    }

    /// Splits the leaf with the greatest gain, until there are `max_leaves`.
    pub fn grow_best_first(
        &self,
        coded: &mut CodedRows,
        rules: &mut impl GrowthRules,
        max_leaves: usize,
    ) -> Result<Tree> {
        let mut workspace = self.workspace();
        let mut tree = Tree::new(Node::default());
        let (mut offers, mut queue) = (Vec::new(), BinaryHeap::new());
        let (root, tree_columns) = NodeTask::root(coded);
        let mut new_leaves = vec![(0, root)];
        for leaves in 1.. {
            for (index, mut task) in new_leaves.drain(..) {
                let is_shared = task.work(tree_columns) >= MIN_SHARED_WORK;
                let node = &mut tree.nodes[index];
                let sizes = self.grow_node(
                    node,
                    &mut task,
                    tree_columns,
                    rules,
                    &mut workspace,
                    is_shared,
                )?;
                let offer = node.split.take().zip(sizes.zip(Some(task)));
                queue.extend(
                    offer.as_ref().map(|(split, _)| (order_key(split.gain), Reverse(index))),
                );
                offers.push(offer);
            }
            let Some((_, Reverse(index))) = queue.pop().filter(|_| leaves < max_leaves) else {
                break;
            };
            let (split, divided) = offers[index].take().expect("the leaf made an offer");
            tree.nodes[index].split = Some(split);
            new_leaves.extend(children(&mut tree, index, divided));
        }
        Ok(tree)
    }

    fn workspace(&self) -> Workspace<'a> {
        Workspace::new(split::scorer(self.training, self.criterion, self.n_log_n))
    }
}
