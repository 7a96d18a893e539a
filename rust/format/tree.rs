//! Trees, alone or within a booster.

use super::{Reader, Saved, Version, Writer};
use crate::data::{ResponseKind, Signature};
use crate::layout::{v1, v2};
use crate::model::SingleTree;
use crate::support::error::Result;
use crate::tree::{Counts, Node, Stats, Tree};

impl Saved for SingleTree {
    fn write(&self, writer: &mut Writer) -> Result<()> {
        write_tree(writer, &self.tree)
    }

    fn read(reader: &mut Reader, signature: Signature) -> Result<Self> {
        let tree = read_tree(reader, signature.response)?;
        tree.validate(&signature)?;
        Ok(SingleTree::new(tree, signature))
    }
}

pub fn write_tree(writer: &mut Writer, tree: &Tree) -> Result<()> {
    writer.put_list(&tree.nodes, |writer, node| {
        let Node { rows, weight, value, first_child, .. } = *node;
        let stats = match node.stats {
            Stats::Numeric { squared_error } => v2::Stats::Numeric { squared_error },
            Stats::Classes(ref weights) => v2::Stats::Classes(weights[..].into()),
            Stats::Counts(ref counts) => {
                let Counts { events, exposure, deviance } = **counts;
                v2::Stats::Counts { events, exposure, deviance }
            }
        };
        let split = node.split.as_ref().map(Into::into);
        writer.put(v2::Node { rows, weight, value, stats, split, first_child })
    })
}

/// The tree has yet to be validated.
pub fn read_tree(reader: &mut Reader, response: ResponseKind) -> Result<Tree> {
    let nodes = reader.take_list(|reader| {
        let v2::Node { rows, weight, value, stats, split, first_child } = match reader.version {
            Version::One => migrate(reader.take()?, response),
            Version::Two | Version::Three => reader.take()?,
        };
        let stats = match stats {
            v2::Stats::Numeric { squared_error } => Stats::Numeric { squared_error },
            v2::Stats::Classes(weights) => Stats::Classes(weights.into()),
            v2::Stats::Counts { events, exposure, deviance } => {
                Stats::Counts(Box::new(Counts { events, exposure, deviance }))
            }
        };
        Ok(Node { rows, weight, value, stats, split: split.map(Into::into), first_child })
    })?;
    Ok(Tree { nodes })
}

fn migrate(node: v1::Node, response: ResponseKind) -> v2::Node {
    let v1::Node { rows, weight, value, squared_error, class_weights, split, first_child } = node;
    let stats = match response.has_classes() {
        true => v2::Stats::Classes(class_weights.into_vec().into()),
        false => v2::Stats::Numeric { squared_error },
    };
    v2::Node { rows, weight, value, stats, split, first_child }
}
