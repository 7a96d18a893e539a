//! The sum over all draws, with the draws that share a shape merged into one tree.

use std::collections::HashMap;
use std::ops::Range;

use super::BinnedBlock;
use super::history::{History, Run};
use super::relabel::{Relabel, label_row, label_rows};
use crate::simd::labels as kernels;
use crate::support::error::Result;
use crate::support::job::Job;
use aligned_vec::avec;

pub struct Merged {
    /// Each tree's start in `steps`. Its start in the lists of leaves is later by its index.
    ends: Vec<usize>,
    steps: Vec<Relabel>,
    leaf_rows: Vec<u32>,
    totals: Vec<i32>,
    /// Ranges of trees whose sum fits 32 bits in any row.
    batches: Vec<Range<usize>>,
}

impl Merged {
    pub fn new<'a>(histories: impl Iterator<Item = &'a History>) -> Self {
        // Each tree is the first run with its shape, and its start in `totals`.
        let mut trees: Vec<(Run, usize)> = Vec::new();
        let mut totals: Vec<i32> = Vec::new();
        let mut starts: HashMap<&[Relabel], Option<usize>> = HashMap::new();
        for run in histories.flat_map(History::runs) {
            let latest = starts.entry(run.steps).or_default();
            for values in run.draws() {
                let has_room = |&start: &usize| {
                    totals[start..]
                        .iter()
                        .zip(values)
                        .all(|(total, &value)| total.checked_add(value).is_some())
                };
                match latest.filter(has_room) {
                    Some(start) => totals[start..]
                        .iter_mut()
                        .zip(values)
                        .for_each(|(total, value)| *total += value),
                    None => {
                        *latest = Some(totals.len());
                        trees.push((run, totals.len()));
                        totals.extend_from_slice(values);
                    }
                }
            }
        }
        // Trees of one size together, so that the loops over their steps are predictable.
        trees.sort_by_key(|(run, _)| run.steps.len());
        let mut merged = Merged {
            ends: vec![0],
            steps: Vec::new(),
            leaf_rows: Vec::new(),
            totals: Vec::new(),
            batches: Vec::new(),
        };
        let mut room = 0u32;
        for (index, (run, start)) in trees.into_iter().enumerate() {
            let totals = &totals[start..][..run.leaf_rows.len()];
            merged.steps.extend_from_slice(run.steps);
            merged.ends.push(merged.steps.len());
            merged.leaf_rows.extend_from_slice(run.leaf_rows);
            merged.totals.extend_from_slice(totals);
            let size = totals.iter().map(|total| total.unsigned_abs()).fold(0, u32::max);
            match merged.batches.last_mut() {
                Some(batch) if size <= room => batch.end += 1,
                _ => {
                    merged.batches.push(index..index + 1);
                    room = i32::MAX as u32;
                }
            }
            room = room.saturating_sub(size);
        }
        merged
    }

    pub fn trees(&self) -> usize {
        self.ends.len() - 1
    }

    /// A tree's steps, and the size and the total of each of its leaves.
    #[inline]
    pub fn tree(&self, index: usize) -> (&[Relabel], &[u32], &[i32]) {
        let steps = self.ends[index]..self.ends[index + 1];
        let leaves = steps.start + index..steps.end + index + 1;
        (&self.steps[steps], &self.leaf_rows[leaves.clone()], &self.totals[leaves])
    }

    /// The sum for each row of a block.
    pub fn sum_rows(&self, binned: &BinnedBlock, job: &Job) -> Result<Vec<i64>> {
        let rows = binned.padded_rows;
        let (mut labels, mut partial) = (avec![0; rows], avec![0; rows]);
        let mut sums = vec![0; rows];
        for batch in &self.batches {
            partial.fill(0);
            for (steps, _, totals) in batch.clone().map(|index| self.tree(index)) {
                job.check()?;
                label_rows(steps, binned, &mut labels);
                kernels::add(&mut partial, &labels, totals);
            }
            sums.iter_mut().zip(&*partial).for_each(|(sum, &part)| *sum += i64::from(part));
        }
        Ok(sums)
    }

    pub fn sum_row(&self, bins: &[u8]) -> i64 {
        let trees = (0..self.trees()).map(|index| self.tree(index));
        trees.map(|(steps, _, totals)| i64::from(totals[label_row(steps, bins)])).sum()
    }
}
