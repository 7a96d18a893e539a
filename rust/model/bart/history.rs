//! The kept draws of one tree in one chain. Most draws change only its leaf values, so each shape
//! is stored once for as long as it lasts.

use super::Coding;
use super::relabel::{self, Relabel};
use crate::support::error::{Result, require};

#[derive(Default)]
pub struct History {
    /// For each shape, its number of steps and the number of draws that it lasts.
    pub runs: Vec<(u8, u32)>,
    pub steps: Vec<Relabel>,
    pub leaf_rows: Vec<u32>,
    pub values: Vec<i32>,
}

/// Consecutive draws with one shape.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub steps: &'a [Relabel],
    pub leaf_rows: &'a [u32],
    values: &'a [i32],
}

impl<'a> Run<'a> {
    /// The leaf values of each draw.
    #[inline]
    pub fn draws(&self) -> impl ExactSizeIterator<Item = &'a [i32]> + use<'a> {
        self.values.chunks_exact(self.leaf_rows.len())
    }
}

impl History {
    pub fn push_shape(&mut self, steps: impl Iterator<Item = Relabel>, leaf_rows: &[u32]) {
        self.runs.push((leaf_rows.len() as u8 - 1, 0));
        self.steps.extend(steps);
        self.leaf_rows.extend_from_slice(leaf_rows);
    }

    /// Adds a draw with the last shape.
    pub fn push_draw(&mut self, values: &[i32]) {
        self.runs.last_mut().expect("a shape comes first").1 += 1;
        self.values.extend_from_slice(values);
    }

    pub fn shrink_to_fit(&mut self) {
        self.runs.shrink_to_fit();
        self.steps.shrink_to_fit();
        self.leaf_rows.shrink_to_fit();
        self.values.shrink_to_fit();
    }

    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let (mut steps, mut leaf_rows, mut values) =
            (&self.steps[..], &self.leaf_rows[..], &self.values[..]);
        self.runs.iter().map_while(move |&(splits, draws)| {
            let leaves = usize::from(splits) + 1;
            Some(Run {
                steps: steps.split_off(..leaves - 1)?,
                leaf_rows: leaf_rows.split_off(..leaves)?,
                values: values.split_off(..leaves.checked_mul(draws as usize)?)?,
            })
        })
    }

    pub fn validate(&self, codings: &[Coding], draws: usize) -> Result<()> {
        let mut found = 0;
        for run in self.runs() {
            relabel::validate(run.steps, codings)?;
            let rows: u64 = run.leaf_rows.iter().copied().map(u64::from).sum();
            require(
                !run.leaf_rows.contains(&0) && rows <= u32::MAX.into(),
                "a leaf's size is not valid",
            )?;
            require(!run.values.is_empty(), "a tree's shape has no draws")?;
            found += run.draws().len();
        }
        require(found == draws, "a tree has the wrong number of draws")
    }
}
