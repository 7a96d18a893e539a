//! Sends one row down many trees at once.
//!
//! Every question becomes a comparison of one byte: a numeric column's code, or a level set's
//! ready answer. The steps then have no branches, and eight trees overlap their waits.

use super::coding::Coding;
use crate::tree::Tree;

const LANES: usize = 8;

#[derive(Clone, Copy)]
struct Hop {
    /// Which of the row's bytes to read.
    byte: u32,
    /// How far on the left child is; zero for a leaf.
    skip: u16,
    /// A greater byte goes right.
    limit: u8,
}

const LEAF: Hop = Hop { byte: 0, skip: 0, limit: u8::MAX };

pub struct Walker {
    hops: Vec<Hop>,
    values: Vec<f64>,
    roots: Vec<usize>,
    /// How many bytes a row has.
    bytes: usize,
    /// For each coding, the row's bytes: a pair for a number, or one answer for each set.
    widths: Vec<usize>,
    /// For each factor, those answers level by level, and last for a missing value.
    answers: Vec<Vec<u8>>,
}

impl Walker {
    /// A tree that is `None` has the value zero. The others have at most 256 leaves, and read
    /// only the columns of `codings`.
    pub fn new<'a>(
        trees: impl Iterator<Item = Option<&'a Tree>> + Clone,
        codings: &[(usize, Coding)],
    ) -> Self {
        let coding_of = |column: u32| codings.partition_point(|coding| coding.0 < column as usize);
        let mut splits = vec![Vec::new(); codings.len()];
        for split in trees.clone().flatten().flat_map(Tree::splits) {
            splits[coding_of(split.column)].push(split);
        }
        let (mut widths, mut answers, mut next_bytes) = (Vec::new(), Vec::new(), Vec::new());
        for ((_, coding), splits) in codings.iter().zip(&splits) {
            let (width, values) = match *coding {
                Coding::Numeric { .. } => (2, Vec::new()),
                Coding::Factor { levels } => {
                    (splits.len(), (0..levels).map(f64::from).chain([f64::NAN]).collect())
                }
            };
            let of_level = |&value: &f64| {
                splits.iter().map(move |split| u8::from(split.branch(|_| value) == Some(1)))
            };
            answers.push(values.iter().flat_map(of_level).collect());
            next_bytes.push(
                next_bytes.last().zip(widths.last()).map_or(0, |(start, width)| start + width),
            );
            widths.push(width);
        }

        let bytes = widths.iter().sum::<usize>() + 1;
        let mut walker = Walker {
            hops: vec![LEAF],
            values: vec![0.0],
            roots: Vec::new(),
            bytes,
            widths,
            answers,
        };
        for tree in trees {
            walker.roots.push(tree.map_or(0, |_| walker.hops.len()));
            for (index, node) in tree.iter().flat_map(|tree| tree.nodes.iter().enumerate()) {
                walker.values.push(node.value);
                walker.hops.push(node.split.as_ref().map_or(LEAF, |split| {
                    let coding = coding_of(split.column);
                    let start = next_bytes[coding];
                    let (byte, limit) = match codings[coding].1.comparison(split) {
                        Some((half, last_left)) => (start + half, last_left),
                        None => (std::mem::replace(&mut next_bytes[coding], start + 1), 0),
                    };
                    Hop {
                        byte: byte as u32,
                        skip: (node.first_child as usize - index) as u16,
                        limit,
                    }
                }));
            }
        }
        for (place, hop) in walker.hops.iter().enumerate() {
            let farthest = place + usize::from(hop.skip) + usize::from(hop.limit < u8::MAX);
            assert!(farthest < walker.hops.len() && (hop.byte as usize) < bytes);
        }
        assert!(walker.roots.iter().all(|&root| root < walker.hops.len()));
        walker
    }

    /// The value of each tree.
    pub fn walk(&self, row: &[f64], codings: &[(usize, Coding)]) -> Vec<f64> {
        let mut bytes = Vec::with_capacity(self.bytes);
        for (((column, coding), answers), &width) in
            codings.iter().zip(&self.answers).zip(&self.widths)
        {
            let value = row[*column];
            match coding {
                Coding::Numeric { thresholds, .. } if !value.is_nan() => {
                    bytes.extend([thresholds.reached(value); 2])
                }
                Coding::Numeric { .. } => bytes.extend([0, u8::MAX]),
                Coding::Factor { levels } => {
                    let level = if value.is_nan() { *levels as usize } else { value as usize };
                    bytes.extend_from_slice(&answers[level * width..][..width]);
                }
            }
        }
        // For the leaves to read, if no tree has a split.
        bytes.push(0);
        assert_eq!(bytes.len(), self.bytes);
        let step = |place: &mut usize| {
            // SAFETY: `new` asserts that every root, and all that a hop reads or leads to, exists.
            let (hop, byte) = unsafe {
                let hop = self.hops.get_unchecked(*place);
                (hop, *bytes.get_unchecked(hop.byte as usize))
            };
            *place += usize::from(hop.skip) + usize::from(byte > hop.limit);
        };
        let mut values = Vec::with_capacity(self.roots.len() + LANES);
        for roots in self.roots.chunks(LANES) {
            let mut places: [usize; LANES] =
                std::array::from_fn(|lane| *roots.get(lane).unwrap_or(&0));
            let mut progress = 0;
            loop {
                places.iter_mut().for_each(step);
                // Places only grow, so their sum stands still once all are leaves.
                if std::mem::replace(&mut progress, places.iter().sum()) == progress {
                    break;
                }
            }
            values.extend(places.map(|place| self.values[place]));
        }
        values.truncate(self.roots.len());
        values
    }
}
