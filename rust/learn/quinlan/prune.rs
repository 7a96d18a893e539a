//! Error-based pruning: a node becomes a leaf, or gives way to its largest branch, unless that
//! raises a pessimistic estimate of its errors. Errors are counted in observations.

use super::cases::{Branches, Case, Population};
use super::reaches;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::tree::{Node, Tree};

/// The simpler tree is preferred unless it is worse by more than this.
const SIMPLICITY_MARGIN: f64 = 0.1;
/// A subtree must put right more training errors than this.
const MIN_IMPROVEMENT: f64 = 1e-3;

#[derive(Clone, Copy)]
pub struct Confidence {
    /// The chance that a leaf's true error rate is above the estimate.
    pub level: f64,
    /// The standard normal deviate with that much above it.
    pub deviate: f64,
}

impl Confidence {
    /// The upper confidence limit on the errors in `cases` observations, of which `errors` failed.
    fn max_errors(self, cases: f64, errors: f64) -> f64 {
        if cases == 0.0 {
            return 0.0;
        }
        if errors < 1.0 {
            // The normal approximation fails here, so interpolate from the exact limit for none.
            let for_none = -cases * (self.level.ln() / cases).exp_m1();
            let added_for_one = self.max_errors(cases, 1.0) - 1.0;
            return errors + for_none + errors * (added_for_one - for_none);
        }
        if errors + 0.5 >= cases {
            return cases.max(errors);
        }
        // Wilson's limit, with a correction for continuity.
        let (errors, square) = (errors + 0.5, self.deviate.powi(2));
        let spread = self.deviate * (errors * (1.0 - errors / cases) + square / 4.0).sqrt();
        (errors + square / 2.0 + spread) * cases / (cases + square)
    }
}

fn wrong_weight(leaf: &Node) -> f64 {
    let others = leaf.class_weights().iter().filter(|entry| f64::from(entry.0) != leaf.value);
    others.map(|entry| entry.1).sum()
}

/// Cuts every subtree that makes as many training errors as its root alone would.
pub fn collapse(tree: &Tree, case_weight: f64) -> Tree {
    let mut below = vec![0.0; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        below[index] =
            if node.is_leaf() { wrong_weight(node) } else { below[node.children()].iter().sum() };
    }
    let margin = MIN_IMPROVEMENT * case_weight;
    tree.cut(|node| below[node] >= wrong_weight(&tree.nodes[node]) - margin)
}

struct Pruner<'a> {
    tree: Tree,
    population: &'a Population<'a>,
    confidence: Confidence,
    /// The estimated errors of each subtree that has been pruned.
    errors: Vec<f64>,
    /// Whether a column that the tree tests has missing values.
    has_missing: bool,
    job: &'a Job,
}

/// An inner node whose children are being visited.
struct Visit {
    node: usize,
    division: Branches,
    next_branch: usize,
}

pub fn prune(
    tree: Tree,
    population: &Population,
    confidence: Confidence,
    job: &Job,
) -> Result<Tree> {
    let table = population.table();
    let mut is_tested = vec![false; table.columns.len()];
    for split in tree.splits() {
        is_tested[split.column as usize] = true;
    }
    let has_missing = (table.columns.iter().zip(is_tested)).any(|(column, is_tested)| {
        is_tested && (0..table.rows).any(|row| column.value(row).is_nan())
    });
    let errors = vec![0.0; tree.nodes.len()];
    let mut pruner = Pruner { tree, population, confidence, errors, has_missing, job };
    pruner.run()?;
    Ok(pruner.tree.cut(|_| false))
}

impl Pruner<'_> {
    fn run(&mut self) -> Result<()> {
        let mut path: Vec<Visit> = Vec::new();
        self.enter(0, self.population.cases(), &mut path);
        while let Some(mut visit) = path.pop() {
            self.job.check()?;
            let children = self.tree.nodes[visit.node].children();
            if visit.next_branch < children.len() {
                let (branch, child) = (visit.next_branch, children.start + visit.next_branch);
                visit.next_branch += 1;
                if self.tree.nodes[child].is_leaf() {
                    let inherited = self.tree.nodes[visit.node].value;
                    self.recount(
                        child,
                        self.population.branch_leaf(&visit.division, branch, inherited),
                    );
                    path.push(visit);
                } else {
                    let cases = visit.division.take_branch(branch);
                    path.push(visit);
                    self.enter(child, cases, &mut path);
                }
                continue;
            }
            let Visit { node, division, .. } = visit;
            let is_raised = self.simplify(node, &division)?;
            let mut cases = division.known.concat();
            cases.extend(division.unknown);
            if is_raised {
                self.enter(node, cases, &mut path);
            } else {
                hand_back(cases, &mut path);
            }
        }
        Ok(())
    }

    /// Recounts a node, since a branch that has been raised has new cases, and starts on it.
    fn enter(&mut self, index: usize, cases: Vec<Case>, path: &mut Vec<Visit>) {
        let inherited = path.last().map_or(0.0, |parent| self.tree.nodes[parent.node].value);
        self.recount(index, self.population.leaf(&cases, inherited));
        match &self.tree.nodes[index].split {
            Some(split) => {
                let division = self.population.divide(&cases, split);
                path.push(Visit { node: index, division, next_branch: 0 });
            }
            None => hand_back(cases, path),
        }
    }

    fn recount(&mut self, index: usize, counted: Node) {
        self.errors[index] = self.leaf_errors(&counted);
        self.tree.nodes[index].describe_as(counted);
    }

    fn leaf_errors(&self, leaf: &Node) -> f64 {
        let unit = self.population.case_weight;
        self.confidence.max_errors(leaf.weight / unit, wrong_weight(leaf) / unit)
    }

    /// Decides on a node whose children are pruned, and tells whether one has taken its place.
    fn simplify(&mut self, index: usize, division: &Branches) -> Result<bool> {
        let nodes = &self.tree.nodes;
        let children = nodes[index].children();
        let as_leaf = self.errors[index];
        let as_it_is: f64 = self.errors[children.clone()].iter().sum();
        let last_heaviest = |best: usize, next: usize| {
            if reaches(nodes[next].weight, nodes[best].weight) { next } else { best }
        };
        let largest = children.clone().fold(children.start, last_heaviest);
        let as_largest = if nodes[largest].is_leaf() {
            as_leaf
        } else {
            self.errors_if_raised(largest, largest - children.start, division)?
        };

        self.errors[index] = as_it_is;
        if as_leaf <= as_it_is.min(as_largest) + SIMPLICITY_MARGIN {
            self.errors[index] = as_leaf;
            self.tree.nodes[index].split = None;
        } else if as_largest <= as_it_is + SIMPLICITY_MARGIN {
            self.tree.nodes[index] = std::mem::take(&mut self.tree.nodes[largest]);
            return Ok(true);
        }
        Ok(false)
    }

    /// The estimated errors of the subtree at `root`, were it to get all its parent's cases.
    fn errors_if_raised(&self, root: usize, branch: usize, parent: &Branches) -> Result<f64> {
        // Newcomers change how unknown cases are shared out. Without any such, the subtree's own
        // cases stay where they are counted already, and only the newcomers need be sent down.
        let is_sent = |&(other, _): &(usize, _)| self.has_missing || other != branch;
        let groups = parent.known.iter().enumerate().filter(is_sent).map(|(_, group)| group);
        let cases: Vec<Case> = groups.chain([&parent.unknown]).flatten().copied().collect();

        let (nodes, population) = (&self.tree.nodes, self.population);
        let visit = |node: usize, cases: &[Case]| {
            let split = nodes[node].split.as_ref().expect("only inner nodes are visited");
            Visit { node, division: population.divide(cases, split), next_branch: 0 }
        };
        let (mut errors, mut path) = (0.0, vec![visit(root, &cases)]);
        drop(cases);
        while let Some(mut above) = path.pop() {
            self.job.check()?;
            let branch = above.next_branch;
            let child = nodes[above.node].first_child as usize + branch;
            let (known, mut below) = (&above.division.known[branch], None);
            if known.is_empty() {
                errors += if self.has_missing { 0.0 } else { self.errors[child] };
            } else if !nodes[child].is_leaf() {
                below = Some(visit(child, &above.division.take_branch(branch)));
            } else if self.has_missing {
                errors += self.leaf_errors(&population.branch_leaf(&above.division, branch, 0.0));
            } else {
                errors += self.leaf_errors(&population.leaf_with(known, &nodes[child], 1.0, 0.0));
            }
            above.next_branch += 1;
            if above.next_branch < above.division.known.len() {
                path.push(above);
            }
            path.extend(below);
        }
        Ok(errors)
    }
}

/// Returns a finished child's cases to its parent, if they were the parent's only copy.
fn hand_back(cases: Vec<Case>, path: &mut [Visit]) {
    if let Some(parent) = path.last_mut().filter(|parent| parent.division.unknown.is_empty()) {
        parent.division.known[parent.next_branch - 1] = cases;
    }
}
