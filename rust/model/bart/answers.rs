//! Means, draws and intervals for new rows, a block of rows at a time.

use rayon::prelude::*;

use super::BinnedBlock;
use super::relabel::{label_row, label_rows};
use super::{Posterior, normal};
use crate::data::{Signature, Table};
use crate::model::{Link, Model, Output};
use crate::simd::labels::{self as kernels, GROUP};
use crate::support::error::Result;
use crate::support::job::Job;
use aligned_vec::{AVec, avec};

/// The draws × rows of one block: a megabyte, which the second-level cache holds.
const BLOCK_CELLS: usize = 1 << 18;

#[derive(Clone, Copy)]
pub enum Interval {
    /// For the mean response, or the probability of the second class.
    Mean,
    /// For a new numeric response.
    Prediction,
}

impl Posterior {
    /// Rows × draws of the mean response, or of the probability of the second class.
    pub fn predict_draws(&self, table: &Table, out: &mut [f64], job: &Job) -> Result<()> {
        self.for_each_row(table, out, job, |sums, cells| {
            cells.iter_mut().zip(sums).for_each(|(cell, sum)| *cell = self.response(*sum));
        })
    }

    /// Rows × 2: the ends of the central interval that holds `level` of the probability.
    pub fn predict_interval(
        &self,
        table: &Table,
        level: f64,
        kind: Interval,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let tail = 0.5 * (1.0 - level);
        if matches!(kind, Interval::Mean) || self.scale.unit == 0.0 {
            return self.for_each_row(table, out, job, |sums, cells| {
                cells.copy_from_slice(&[tail, 1.0 - tail].map(|level| self.quantile(sums, level)));
            });
        }
        // The predictive distribution is a mixture of one normal for each draw. Solving for its
        // quantiles needs no random numbers, so a row's interval depends on that row alone.
        let precisions: Vec<f64> =
            self.trace().iter().map(|sigma| self.scale.unit / sigma).collect();
        let noise = average(precisions.iter().map(|precision| precision.powi(-2)));
        let z = normal::quantile(tail);
        self.for_each_row(table, out, job, |sums, cells| {
            let mean = average(sums.iter().map(|&sum| f64::from(sum)));
            let variance = noise + average(sums.iter().map(|&sum| (f64::from(sum) - mean).powi(2)));
            for (cell, sign) in cells.iter_mut().zip([1.0, -1.0]) {
                let means: Vec<f64> =
                    sums.iter().map(|&sum| sign * (f64::from(sum) - mean)).collect();
                let end = normal::mixture_quantile(&means, &precisions, tail, z * variance.sqrt());
                *cell = self.scale.value(mean + sign * end);
            }
        })
    }

    /// One row's sum of trees in every draw.
    fn sums_of_one(&self, bins: &[u8]) -> Vec<i32> {
        let mut sums = vec![0i32; self.draws()];
        for (chain, sums) in self.chains.iter().zip(sums.chunks_mut(self.chains[0].trace.len())) {
            for history in &chain.trees {
                let mut sums = sums.iter_mut();
                for run in history.runs() {
                    let leaf = label_row(run.steps, bins);
                    run.draws()
                        .zip(&mut sums)
                        .for_each(|(values, sum)| *sum = sum.wrapping_add(values[leaf]));
                }
            }
        }
        sums
    }

    fn mean(&self, sum_of_draws: i64) -> f64 {
        self.scale.value(sum_of_draws as f64 / self.draws() as f64)
    }

    #[inline]
    fn response(&self, sum: i32) -> f64 {
        let value = self.scale.value(sum.into());
        if self.is_probit() { normal::cdf(value) } else { value }
    }

    /// The cells of a row of a probit model, from its sum of trees in every draw.
    fn write_classes(&self, sums: &[i32], output: Output, cells: &mut [f64]) {
        let second = average(sums.iter().map(|&sum| self.response(sum)));
        match output {
            Output::Proba => cells.copy_from_slice(&[1.0 - second, second]),
            _ => cells[0] = f64::from(second > 0.5),
        }
    }

    /// Interpolates between two draws, as numpy and R do by default.
    fn quantile(&self, sums: &mut [i32], level: f64) -> f64 {
        let position = level * (sums.len() - 1) as f64;
        let (_, &mut low, above) = sums.select_nth_unstable(position as usize);
        let high = above.iter().copied().min().unwrap_or(low);
        self.response(low) + position.fract() * (self.response(high) - self.response(low))
    }

    /// Calls `write` with blocks of at most `max_rows` rows, and their part of `out`.
    fn for_each_block(
        &self,
        table: &Table,
        out: &mut [f64],
        max_rows: usize,
        job: &Job,
        write: impl Fn(&BinnedBlock, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let Some(width) = out.len().checked_div(table.rows) else { return Ok(()) };
        let blocks = table.rows.div_ceil(max_rows).next_multiple_of(rayon::current_num_threads());
        let rows = table.rows.div_ceil(blocks).next_multiple_of(GROUP);
        out.par_chunks_mut(rows * width).enumerate().try_for_each(|(block, out)| {
            let start = block * rows;
            write(
                &BinnedBlock::new(&self.codings, table, start..start + out.len() / width, job)?,
                out,
            )
        })
    }

    /// Calls `write` with each row's sum of trees in every draw, and the row's part of `out`.
    fn for_each_row(
        &self,
        table: &Table,
        out: &mut [f64],
        job: &Job,
        write: impl Fn(&mut [i32], &mut [f64]) + Sync,
    ) -> Result<()> {
        let width = out.len().checked_div(table.rows).unwrap_or(0);
        let max_rows = (BLOCK_CELLS / self.chains[0].trace.len()).clamp(GROUP, kernels::BLOCK_ROWS);
        self.for_each_block(table, out, max_rows, job, |binned, out| {
            let block = self.sum_by_draw(binned, job)?;
            let mut sums = vec![0; self.draws()];
            for (row, cells) in out.chunks_mut(width).enumerate() {
                job.check()?;
                sums.iter_mut()
                    .zip(block.chunks_exact(binned.padded_rows))
                    .for_each(|(sum, draw)| *sum = draw[row]);
                write(&mut sums, cells);
            }
            Ok(())
        })
    }

    /// Draws × rows of the sum of trees.
    fn sum_by_draw(&self, binned: &BinnedBlock, job: &Job) -> Result<AVec<i32>> {
        let rows = binned.padded_rows;
        let (mut labels, mut block) = (avec![0; rows], avec![0; self.draws() * rows]);
        for (chain, block) in
            self.chains.iter().zip(block.chunks_mut(self.chains[0].trace.len() * rows))
        {
            for history in &chain.trees {
                job.check()?;
                let mut draws = block.chunks_exact_mut(rows);
                for run in history.runs() {
                    label_rows(run.steps, binned, &mut labels);
                    run.draws()
                        .zip(&mut draws)
                        .for_each(|(values, sums)| kernels::add(sums, &labels, values));
                }
            }
        }
        Ok(block)
    }
}

fn average(numbers: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = numbers.len() as f64;
    numbers.sum::<f64>() / count
}

impl Model for Posterior {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn link(&self) -> Link {
        if self.is_probit() { Link::Probit } else { Link::Identity }
    }

    fn predict(&self, table: &Table, output: Output, out: &mut [f64], job: &Job) -> Result<()> {
        if self.is_probit() {
            return self.for_each_row(table, out, job, |sums, cells| {
                self.write_classes(sums, output, cells)
            });
        }
        let merged = self.merged();
        self.for_each_block(table, out, kernels::BLOCK_ROWS, job, |binned, out| {
            for (cell, sum) in out.iter_mut().zip(merged.sum_rows(binned, job)?) {
                *cell = self.mean(sum);
            }
            Ok(())
        })
    }

    fn predict_one(&self, row: &[f64], output: Output, out: &mut [f64]) {
        let bins: Vec<u8> = self.codings.iter().map(|coding| coding.bin(row)).collect();
        match self.is_probit() {
            true => self.write_classes(&self.sums_of_one(&bins), output, out),
            false => out[0] = self.mean(self.merged().sum_row(&bins)),
        }
    }
}
