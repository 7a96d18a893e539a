//! Gives a level that a model never saw about the mean answer of the levels that it did.
//!
//! Such a level goes with the missing values. If it took the larger side of every split, it would
//! get the answer of the typical level, which can be far from the mean. But where a factor had no
//! missing values to learn from, their side is free. So it is chosen split by split, to cancel the
//! error that the earlier splits have left, as in error diffusion.

use std::collections::HashMap;
use std::rc::Rc;

use crate::data::bins::{Bins, Scheme};
use crate::tree::{Missing, Split, Test, Tree};

/// `trees` take turns over the `outputs`, and have statistics at their inner nodes. The answers for
/// known levels stay as they are.
pub fn average_new_levels(trees: &mut [Tree], outputs: usize, bins: &[Bins], ordered: &[u32]) {
    let known_levels = |(column, bins): (u32, &Bins)| match &bins.scheme {
        _ if bins.learns_missing => None,
        Scheme::Levels { kept, .. } => Some(Rc::from(&kept[..])),
        Scheme::Cuts(_) => ordered.binary_search(&column).is_ok().then(Rc::default),
    };
    let known: Vec<Option<Rc<[u32]>>> = (0..).zip(bins).map(known_levels).collect();
    let mut errors = HashMap::<(u32, usize), f64>::new();
    for (index, tree) in trees.iter_mut().enumerate() {
        let columns = tree.splits().map(|split| split.column);
        let mut factors: Vec<u32> = columns.filter(|&own| known[own as usize].is_some()).collect();
        factors.sort_unstable();
        factors.dedup();
        for factor in factors {
            let levels = known[factor as usize].clone().unwrap_or_default();
            choose_sides(
                tree,
                factor,
                levels,
                errors.entry((factor, index % outputs)).or_default(),
            );
        }
    }
}

/// `error` is the training rows' mean score with a new level of `factor`, less that with their own.
fn choose_sides(tree: &mut Tree, factor: u32, levels: Rc<[u32]>, error: &mut f64) {
    // A node, the share of rows with a new level that reach it, and the known levels that can.
    let mut pending = vec![(0, 1.0, levels)];
    while let Some((index, share, levels)) = pending.pop() {
        let (node, first) = (&tree.nodes[index], tree.nodes[index].first_child as usize);
        let Some(split) = &node.split else { continue };
        let children = [&tree.nodes[first], &tree.nodes[first + 1]];
        if split.column != factor {
            let shares = children.map(|child| share * child.weight / node.weight);
            pending.extend([0, 1].map(|side| (first + side, shares[side], levels.clone())));
            continue;
        }
        let errors = children.map(|child| *error + share * (child.value - node.value));
        let old = usize::from(split.missing == Missing::Right);
        let side = if errors[1 - old].abs() < errors[old].abs() { 1 - old } else { old };
        let split = tree.nodes[index].split.as_mut().expect("it was just read");
        if side != old && split.test != Test::Present {
            move_missing(split, old, &levels);
        }
        let side = usize::from(split.missing == Missing::Right);
        let stays = |&level: &u32| split.branch(|_| level.into()) == Some(side);
        pending.push((first + side, share, levels.iter().copied().filter(stays).collect()));
        *error = errors[side];
    }
}

/// Sends missing values away from side `old`. The `known` levels that went with them stay there.
fn move_missing(split: &mut Split, old: usize, known: &[u32]) {
    split.missing = [Missing::Right, Missing::Left][old];
    if let Test::Levels(sides) = &mut split.test {
        let is_unlisted =
            |level: &&u32| sides.iter().all(|side| side.binary_search(level).is_err());
        let unlisted: Vec<u32> = known.iter().filter(is_unlisted).copied().collect();
        sides[old].extend(unlisted);
        sides[old].sort_unstable();
    }
}
