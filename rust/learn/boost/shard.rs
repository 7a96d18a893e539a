//! The rows that one thread works on, and how it takes each [`Command`].

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::binned::BinnedRows;
use super::command::{Aggregate, Command, RowSample};
use super::histogram::HistogramBuilder;
use super::loss::Loss;
use super::partition::Partition;
use super::quantile::Residuals;
use super::quantise::{MAX_SHARD_ROWS, PackedGradHess, positive};
use super::scores::{GradientPass, Scores};
use crate::data::ResponseKind;
use crate::data::bins::{Bins, Codes};
use crate::error::Result;
use crate::job::Job;
use crate::simd::math::extent;
use crate::simd::vectorised;

pub struct Shard {
    columns: Vec<Codes>,
    bin_counts: Vec<usize>,
    /// The rows' numbers in the whole table.
    numbers: Vec<Range<u64>>,
    scores: Scores,
    loss: Option<Box<dyn Loss>>,
    kept_by_loss: Vec<f64>,
    pairs: Vec<PackedGradHess>,
    count_bits: u32,
    sampled: Partition,
    unsampled: Partition,
    /// Made when first needed, which for validation rows is never.
    builder: Option<HistogramBuilder>,
    histograms: Vec<Vec<PackedGradHess>>,
    residuals: Residuals,
    marks: Vec<u8>,
}

impl Shard {
    pub fn new(binned: BinnedRows, bins: &[Bins]) -> Self {
        let count = binned.rows();
        assert!((1..=MAX_SHARD_ROWS).contains(&count));
        Shard {
            columns: binned.columns,
            bin_counts: bins.iter().map(Bins::count).collect(),
            numbers: binned.numbers,
            scores: Scores::new(binned.targets, binned.weights),
            loss: None,
            kept_by_loss: Vec::new(),
            pairs: vec![PackedGradHess::default(); count],
            count_bits: 0,
            sampled: Partition::default(),
            unsampled: Partition::default(),
            builder: None,
            histograms: Vec::new(),
            residuals: Residuals::default(),
            marks: Vec::new(),
        }
    }

    pub fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate> {
        let (mut aggregate, mut histograms) = (Aggregate::default(), 0);
        for command in commands {
            job.check()?;
            match *command {
                Command::Survey => {
                    aggregate.amounts = vec![self.pairs.len() as i128];
                    aggregate.extent = extent(&self.scores.targets);
                    aggregate.heaviest = self.scores.weights.as_ref().map_or(1.0, |w| extent(w).1);
                }
                Command::Totals { response, weight_unit, target_unit } => {
                    aggregate.amounts = self.totals(response, weight_unit, target_unit);
                }
                Command::InitScores { ref loss, ref base } => {
                    self.scores.begin(&**self.loss.insert(loss.build()?), base);
                    aggregate.extent = extent(&self.scores.values);
                }
                Command::Gradients { output, units } => {
                    self.count_bits = units.count_bits;
                    let (scores, pairs, kept) =
                        (&self.scores, &mut self.pairs, &mut self.kept_by_loss);
                    let loss = self.loss.as_ref().expect("the scores have been set");
                    let totals =
                        loss.gradients(GradientPass { scores, output, units, pairs, kept });
                    aggregate.amounts = vec![totals.loss.into(), totals.squared_gradients.into()];
                }
                Command::InitRoot { sample } => self.init_root(sample),
                Command::Split { node, first_child, column, ref goes_right } => {
                    self.sampled.split(node, first_child, &self.columns[column], goes_right);
                    self.unsampled.split(node, first_child, &self.columns[column], goes_right);
                }
                Command::BuildHistogram { node } => {
                    self.sum(node, histograms);
                    histograms += 1;
                }
                Command::CountResiduals { ref brackets, is_first, weight_unit } => {
                    if is_first {
                        self.residuals.load(brackets, &self.sampled, &self.scores, weight_unit);
                    }
                    aggregate.buckets = self.residuals.count(brackets);
                }
                Command::UpdateScores { output, ref leaves, weight_unit } => {
                    aggregate.extent = self.update_scores(output, leaves);
                    let sizes = leaves.iter().flat_map(|&(leaf, _)| self.size(leaf, weight_unit));
                    aggregate.amounts = sizes.collect();
                }
            }
        }
        Ok(aggregate)
    }

    /// See [`super::command::Rows::add_histogram`].
    pub fn add_histogram(&self, nth: usize, column: usize, cells: &mut [i64]) {
        let builder = self.builder.as_ref().expect("a node has been summed");
        let (packed, count_bits) =
            (&self.histograms[nth][builder.cells_of(column)], self.count_bits);
        let (gradients, rest) = cells.split_at_mut(packed.len());
        let (hessians, rows) = rest.split_at_mut(packed.len());
        vectorised(
            #[inline(always)]
            move || {
                for (((pair, gradient), hessian), rows) in
                    packed.iter().zip(gradients).zip(hessians).zip(rows)
                {
                    let sums = pair.unpack(count_bits);
                    *gradient += sums.gradient;
                    *hessian += sums.hessian;
                    *rows += sums.rows;
                }
            },
        );
    }

    fn totals(&self, response: ResponseKind, weight_unit: f64, target_unit: f64) -> Vec<i128> {
        let mut totals = vec![0; response.width().max(2)];
        for (row, &target) in self.scores.targets.iter().enumerate() {
            let weight = self.scores.weight(row);
            totals[if response.has_classes() { target as usize } else { 0 }] +=
                (weight * weight_unit) as i128;
            if !response.has_classes() {
                totals[1] += (weight * target * target_unit) as i128;
            }
        }
        totals
    }

    fn init_root(&mut self, sample: Option<RowSample>) {
        let rows = 0..self.pairs.len() as u32;
        let Some(RowSample { key, share }) = sample else {
            self.sampled.init_root(rows);
            return self.unsampled.init_root(0..0);
        };
        let limit = (share * u64::MAX as f64) as u64;
        let draw = |number: u64| SplitMix64::seed_from_u64(key.wrapping_add(number)).next_u64();
        // Without branches: each row is written to both lists, and one of them moves on.
        let (mut sampled, mut unsampled) = (vec![0; rows.len()], vec![0; rows.len()]);
        let mut taken = 0;
        for (row, number) in rows.clone().zip(self.numbers.iter().cloned().flatten()) {
            sampled[taken] = row;
            unsampled[row as usize - taken] = row;
            taken += usize::from(draw(number) < limit);
        }
        self.sampled.init_root(sampled.into_iter().take(taken));
        self.unsampled.init_root(unsampled.into_iter().take(rows.len() - taken));
    }

    fn sum(&mut self, node: usize, nth: usize) {
        let new = || HistogramBuilder::new(&self.columns, &self.bin_counts, self.pairs.len());
        let builder = self.builder.get_or_insert_with(new);
        self.histograms.resize_with(self.histograms.len().max(nth + 1), Vec::new);
        builder.sum(&self.columns, &self.pairs, self.sampled.rows(node), &mut self.histograms[nth]);
    }

    fn update_scores(&mut self, output: usize, leaves: &[(usize, f64)]) -> (f64, f64) {
        let scores = &mut self.scores.values[output * self.pairs.len()..][..self.pairs.len()];
        // Scattering bytes and then adding in order misses the cache less than scattering values.
        self.marks.resize(scores.len(), 0);
        for leaves in leaves.chunks(u8::MAX.into()) {
            let (marks, mut values) = (&mut self.marks[..], [0.0; 256]);
            marks.fill(0);
            for (mark, &(leaf, value)) in (1..=u8::MAX).zip(leaves) {
                values[usize::from(mark)] = value;
                for rows in [self.sampled.rows(leaf), self.unsampled.rows(leaf)] {
                    rows.iter().for_each(|&row| marks[row as usize] = mark);
                }
            }
            scores
                .iter_mut()
                .zip(marks)
                .for_each(|(score, mark)| *score += values[usize::from(*mark)]);
        }
        vectorised(
            #[inline(always)]
            || extent(scores),
        )
    }

    /// A leaf's rows and their weight.
    fn size(&self, leaf: usize, weight_unit: f64) -> [i128; 2] {
        let rows = self.sampled.rows(leaf).iter().chain(self.unsampled.rows(leaf));
        let count = rows.clone().count() as i64;
        let weight = match &self.scores.weights {
            None => count * positive(weight_unit),
            Some(weights) => rows.map(|&row| positive(weights[row as usize] * weight_unit)).sum(),
        };
        [count.into(), weight.into()]
    }
}
