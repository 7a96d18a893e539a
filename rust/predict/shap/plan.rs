//! One output of one tree, laid out for [`super::pass`]: all that does not depend on the row.

use std::ops::Range;

use super::quadrature::{self, Point};
use super::router::{Router, SPREAD, STOP};
use crate::tree::{Missing, Node, ScaledTree, Split, Tree};

pub struct Plan<'a> {
    tree: &'a Tree,
    /// The inner nodes, each before those below it.
    pub forks: Vec<Fork>,
    pub exits: Vec<Exit>,
    pub points: Vec<Point>,
    /// The most forks on a path.
    pub depth: usize,
    /// The tree's answer when no column steers the row.
    pub base: f64,
}

pub struct Fork {
    node: usize,
    pub column: usize,
    pub router: Router,
    pub depth: usize,
    pub entry: Entry,
    /// The depth of the last fork on the path whose entry is through a split on the same column.
    pub earlier: Option<usize>,
    pub exits: Range<usize>,
    /// The sum over the exits of value × `z`.
    pub exits_unsteered: f64,
}

/// The edge from a fork's parent.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub way: f64,
    /// Its share of the parent's weight.
    pub share: f64,
    /// The product of the shares on the path so far, of splits on the parent's column.
    pub z: f64,
}

/// A way out of a fork that ends in an answer.
pub struct Exit {
    pub way: f64,
    pub value: f64,
}

/// A fork on the path to the one being planned.
struct Ancestor {
    fork: usize,
    /// The different columns down to and including its own.
    columns: usize,
}

impl<'a> Plan<'a> {
    /// `latest` is scratch with `None` for each column, and is left so.
    pub fn new(term: &'a ScaledTree, output: usize, latest: &mut [Option<usize>]) -> Self {
        let nodes = &term.tree.nodes;
        let has_classes = term.output.is_none();
        let answer = |node: &Node| match has_classes {
            true if node.weight == 0.0 => 0.0,
            true => term.scale * node.class_weight(output as u32) / node.weight,
            false => term.scale * node.value,
        };
        let (mut forks, mut exits) = (Vec::<Fork>::new(), Vec::new());
        let (mut path, mut max_columns, mut max_forks) = (Vec::<Ancestor>::new(), 0, 0);
        let mut base = if nodes[0].is_leaf() { answer(&nodes[0]) } else { 0.0 };
        let leave = |path: &mut Vec<Ancestor>, forks: &[Fork], latest: &mut [_], depth| {
            for ancestor in path.drain(depth..).rev() {
                latest[forks[ancestor.fork].column] = forks[ancestor.fork].earlier;
            }
        };
        // Each with its depth, its entry, and its share of the root's weight.
        let mut pending = vec![(0, 0, Entry::default(), 1.0)];
        while let Some((index, depth, entry, reach)) = pending.pop() {
            let node = &nodes[index];
            let Some(split) = &node.split else { continue };
            leave(&mut path, &forks, latest, depth);
            let column = split.column as usize;
            let earlier = latest[column].replace(depth + 1);
            let z = match earlier {
                Some(at) if at == depth => entry.z,
                Some(at) => forks[path[at].fork].entry.z,
                None => 1.0,
            };
            let columns =
                path.last().map_or(0, |parent| parent.columns) + usize::from(earlier.is_none());
            path.push(Ancestor { fork: forks.len(), columns });
            (max_columns, max_forks) = (max_columns.max(columns), max_forks.max(path.len()));

            let first_exit = exits.len();
            // The exits' values, weighted by their shares; and the share that no child has.
            let (mut mean_exit, mut stopped) = (0.0, 1.0);
            for (way, child) in node.children().enumerate() {
                let (way, weight) = (way as f64, nodes[child].weight);
                let share = if node.weight > 0.0 { (weight / node.weight).min(1.0) } else { 0.0 };
                stopped -= share;
                if has_classes && weight == 0.0 {
                    exits.push(Exit { way, value: answer(node) });
                } else if has_classes && nodes[child].class_weight(output as u32) == 0.0 {
                    // Every answer below is zero. With many classes, that is most of the tree.
                } else if nodes[child].is_leaf() {
                    let value = answer(&nodes[child]);
                    mean_exit += share * value;
                    exits.push(Exit { way, value });
                } else {
                    pending.push((
                        child,
                        depth + 1,
                        Entry { way, share, z: z * share },
                        reach * share,
                    ));
                }
            }
            match split.missing {
                Missing::Stop => exits.push(Exit { way: STOP, value: answer(node) }),
                Missing::Spread => exits.push(Exit { way: SPREAD, value: mean_exit }),
                Missing::Left | Missing::Right => {}
            }
            mean_exit += stopped.max(0.0) * answer(node);
            base += reach * mean_exit;
            forks.push(Fork {
                node: index,
                column,
                router: Router::new(split),
                depth,
                entry,
                earlier,
                exits: first_exit..exits.len(),
                exits_unsteered: z * mean_exit,
            });
        }
        leave(&mut path, &forks, latest, 0);
        let points = quadrature::points(max_columns.div_ceil(2));
        Plan { tree: &term.tree, forks, exits, points, depth: max_forks, base }
    }

    pub fn split(&self, fork: &Fork) -> &Split {
        self.tree.nodes[fork.node].split.as_ref().expect("a fork has a split")
    }
}
