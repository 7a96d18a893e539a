//! The deep-tree predictor, against the plain walker.

use rand::RngExt;

use super::samples::Sample;
use crate::data::Kind;
use crate::predict::compact::{Compact, UNFINISHED};
use crate::predict::tile::{LANES, Tiles, lanes};
use crate::support::random::{Stream, stream};
use crate::tree::{Missing, Node, Split, Test, Tree};

/// A set of levels is one step if it fits a word, and a search through several if not.
const KINDS: [Kind; 5] = [
    Kind::Numeric,
    Kind::Numeric,
    Kind::Factor { levels: 5 },
    Kind::Factor { levels: 64 },
    Kind::Factor { levels: 300 },
];

fn random_test(rng: &mut Stream, kind: Kind) -> Test {
    // Whole, so that the tied column has values right at it.
    let threshold = f64::from(rng.random_range(-2..4));
    match (kind, rng.random_range(0..9)) {
        (Kind::Numeric, 0) => Test::Present,
        (Kind::Numeric, 1..4) => Test::AtMost { threshold },
        (Kind::Numeric, _) => Test::Below { threshold, digits: 0, flipped: rng.random() },
        (Kind::Factor { levels }, _) => {
            // The third side holds the levels that the node never saw.
            let mut sides = [vec![0], vec![1], vec![]];
            (2..levels).for_each(|level| sides[rng.random_range(0..5) / 2].push(level));
            let [left, right, _] = sides;
            Test::levels(left, right)
        }
    }
}

fn random_tree(rng: &mut Stream, splits: usize, defaults: &[Missing]) -> Tree {
    let (mut tree, mut leaves) = (Tree::new(Node::default()), vec![0]);
    for _ in 0..splits {
        let leaf = leaves.swap_remove(rng.random_range(0..leaves.len()));
        let column = rng.random_range(0..KINDS.len());
        let missing = defaults[rng.random_range(0..defaults.len())];
        let split = Split::new(column, random_test(rng, KINDS[column]), missing, 0.0);
        let children = [(); 2].map(|()| Node::of_numbers(rng.random_range(1..9), 1.0, 0.0, 0.0));
        let first = tree.branch_out(leaf, split, children);
        leaves.extend([first, first + 1]);
    }
    tree
}

fn assert_walks_alike(defaults: &[Missing], missing: f64) {
    for (seed, splits) in (0..).zip([0, 1, 2, 7, 40, 300, 300, 1500]) {
        let tree = random_tree(&mut stream(seed, 1), splits, defaults);
        let compact = Compact::new(&tree, &KINDS, |leaf| leaf as u64);
        let sample = Sample::new(seed, 3 * LANES + 5, &KINDS, missing);
        let (table, mut tiles) = (sample.table(), Tiles::new(KINDS.len()));
        tiles.load_columns(&table, 0..table.rows, &Vec::from_iter(0..KINDS.len()));
        let mut n_walked = 0;
        for (index, tile) in tiles.iter().enumerate() {
            let reached = compact.walk(tile);
            for lane in lanes(tile.rows()) {
                let row = table.row(index * LANES + lane);
                let mut node = (reached[lane] & !UNFINISHED) as usize;
                if reached[lane] & UNFINISHED != 0 {
                    assert!(defaults.contains(&Missing::Stop));
                    node = tree.descend(node, row);
                }
                assert_eq!(node, tree.descend(0, row));
                n_walked += 1;
            }
        }
        assert_eq!(n_walked, table.rows);
    }
}

#[test]
fn rows_reach_the_leaves_of_the_plain_walker() {
    assert_walks_alike(&[Missing::Left, Missing::Right], 0.0);
    assert_walks_alike(&[Missing::Left, Missing::Right], 0.2);
}

#[test]
fn a_level_without_a_side_is_handed_to_the_plain_walker() {
    assert_walks_alike(&[Missing::Left, Missing::Right, Missing::Stop], 0.0);
}
