//! The rows that one thread works on, and how it takes each [`Command`].

use std::ops::Range;
use std::sync::Arc;

use super::binned::BinnedRows;
use super::command::{Aggregate, Command, GradientRequest, Maxima, RowSample};
use super::histogram::{Histogram, HistogramBuilder, Layout};
use super::loss::{Extent, Loss};
use super::partition::Partition;
use super::quantile::Residuals;
use super::quantise::{CellFormat, GradStats, MAX_SHARD_ROWS, PackedGradHess, positive, sum_cells};
use super::scores::{GradientPass, GradientTotals, Scores, Sink};
use crate::data::ResponseKind;
use crate::simd::math::extent;
use crate::simd::widely_vectorised;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::hash;

/// What several fits of the same rows can share.
struct Shared {
    builder: HistogramBuilder,
    /// The rows' numbers in the whole table.
    numbers: Vec<Range<u64>>,
}

impl Shared {
    fn numbers(&self) -> impl Iterator<Item = usize> {
        self.numbers.iter().cloned().flatten().map(|number| number as usize)
    }
}

/// Aligned, so that two threads never write to one cache line.
#[repr(align(128))]
pub struct Shard {
    shared: Arc<Shared>,
    scores: Scores,
    loss: Option<Box<dyn Loss>>,
    work: Workspace,
}

#[derive(Default)]
struct Workspace {
    /// What the last gradients were asked for with.
    request: Option<GradientRequest>,
    format: CellFormat,
    pairs: Vec<PackedGradHess>,
    /// Each gradient and hessian before quantising; empty until a node is measured.
    exact: Vec<[f64; 2]>,
    kept_by_loss: Vec<f64>,
    sampled: Partition,
    unsampled: Partition,
    histograms: Vec<Histogram>,
    residuals: Residuals,
    marks: Vec<u8>,
}

impl Shard {
    /// `shards` is how many hold rows of this table.
    pub fn new(binned: BinnedRows, layout: Arc<Layout>, shards: usize) -> Self {
        let rows = binned.rows();
        assert!((1..=MAX_SHARD_ROWS).contains(&rows));
        let shared = Shared {
            builder: HistogramBuilder::new(binned.columns, layout, rows, shards),
            numbers: binned.numbers,
        };
        let scores = Scores::new(binned.targets, binned.weights);
        Shard { shared: Arc::new(shared), scores, loss: None, work: Workspace::default() }
    }

    /// A handle on these binned rows for another fit, with scores of its own.
    pub fn fork(&self) -> Self {
        Shard {
            shared: self.shared.clone(),
            scores: self.scores.clone(),
            loss: None,
            work: Workspace::default(),
        }
    }

    pub fn take(&mut self, commands: &[Command], job: &Job) -> Result<Aggregate> {
        let (mut aggregate, mut histograms) = (Aggregate::default(), 0);
        for command in commands {
            job.check()?;
            let (work, scores) = (&mut self.work, &mut self.scores);
            match *command {
                Command::Survey => {
                    aggregate.amounts = vec![scores.rows() as i128];
                    aggregate.extent = extent(&scores.targets);
                    let (_, heaviest) = scores.weights.as_deref().map_or((1.0, 1.0), extent);
                    aggregate.maxima.weight = heaviest;
                }
                Command::Totals { response, weight_unit, target_unit } => {
                    aggregate.amounts = self.totals(response, weight_unit, target_unit);
                }
                Command::InitScores { ref loss, ref base } => {
                    work.kept_by_loss.clear();
                    scores.begin(&**self.loss.insert(loss.build()?), base);
                    aggregate.extent = extent(&scores.values);
                }
                Command::AddScores { ref by_row } => {
                    let (rows, outputs) = (scores.rows(), scores.values.len() / scores.rows());
                    for (row, number) in self.shared.numbers().enumerate() {
                        (0..outputs).for_each(|output| {
                            scores.values[output * rows + row] += by_row[number * outputs + output]
                        });
                    }
                    aggregate.extent = extent(&scores.values);
                }
                Command::SetTerms { ref by_row } => {
                    work.kept_by_loss =
                        self.shared.numbers().flat_map(|number| by_row[number]).collect();
                }
                Command::Gradients(request) => {
                    (work.request, work.format) = (Some(request), request.units.format);
                    work.pairs.resize(scores.rows(), PackedGradHess::default());
                    work.exact.clear();
                    let totals = self.gradients(request, request.output == 0, false);
                    aggregate.amounts =
                        [totals.loss, totals.squared_gradients, totals.fourth_powers]
                            .map(i128::from)
                            .into();
                }
                Command::InitRoot { sample } => self.init_root(sample),
                Command::Split { node, first_child, column, ref goes_right } => {
                    let column = &self.shared.builder.columns[column];
                    work.sampled.split(node, first_child, column, goes_right);
                    work.unsampled.split(node, first_child, column, goes_right);
                }
                Command::SumNode { node } => aggregate.stats = vec![self.sum(node)],
                Command::SumOutputs { ref leaves } => {
                    let last = work.request.expect("gradients have been asked for");
                    for output in 0..scores.values.len() / scores.rows() {
                        job.check()?;
                        self.gradients(
                            GradientRequest { output, contrast: None, ..last },
                            false,
                            false,
                        );
                        aggregate.stats.extend(leaves.iter().map(|&leaf| self.sum(leaf)));
                    }
                }
                Command::MeasureNode { node } => aggregate.maxima = self.maxima(node),
                Command::Requantise { node, units } => {
                    for row in work.sampled.rows(node).iter().map(|&row| row as usize) {
                        work.pairs[row] = units.pair(work.exact[row][0], work.exact[row][1]);
                    }
                }
                Command::BuildHistogram { node } => {
                    histograms += 1;
                    work.histograms
                        .resize_with(work.histograms.len().max(histograms), Histogram::default);
                    let (rows, histogram) =
                        (work.sampled.rows(node), &mut work.histograms[histograms - 1]);
                    self.shared.builder.build(&work.pairs, rows, histogram);
                }
                Command::CountResiduals { ref brackets, is_first, weight_unit } => {
                    if is_first {
                        work.residuals.load(brackets, &work.sampled, scores, weight_unit);
                    }
                    aggregate.buckets = work.residuals.count(brackets);
                }
                Command::UpdateScores { first_output, ref leaves, ref values, weight_unit } => {
                    aggregate.extent = self.update_scores(first_output, leaves, values);
                    let sizes = leaves.iter().flat_map(|&leaf| self.size(leaf, weight_unit));
                    aggregate.amounts = sizes.collect();
                }
            }
        }
        Ok(aggregate)
    }

    /// See [`super::command::Rows::add_histogram`].
    pub fn add_histogram(
        &self,
        nth: usize,
        panel: usize,
        cells: &mut [PackedGradHess],
        format: CellFormat,
    ) {
        self.shared.builder.add_to(cells, &self.work.histograms[nth], panel, format)
    }

    pub fn sampled_rows(&self, node: usize) -> usize {
        self.work.sampled.rows(node).len()
    }

    pub fn format(&self) -> CellFormat {
        self.work.format
    }

    /// Writes each row's scores at its number in `all`, which it lengthens if need be.
    pub fn write_scores(&self, all: &mut Vec<f64>) {
        let (scores, rows) = (&self.scores, self.scores.rows());
        let outputs = scores.values.len() / rows;
        for (row, number) in self.shared.numbers().enumerate() {
            let start = number * outputs;
            all.resize(all.len().max(start + outputs), 0.0);
            let origin = self.loss().origin(scores.targets[row]);
            (0..outputs).for_each(|output| {
                all[start + output] = origin + scores.values[output * rows + row]
            });
        }
    }

    /// Each row's number, with its response and weight.
    pub fn responses(&self) -> impl Iterator<Item = (usize, (f64, f64))> {
        let response = |row| (self.scores.targets[row], self.scores.weight(row));
        self.shared.numbers().zip((0..self.scores.rows()).map(response))
    }

    fn loss(&self) -> &dyn Loss {
        self.loss.as_deref().expect("the scores have been set")
    }

    fn totals(&self, response: ResponseKind, weight_unit: f64, target_unit: f64) -> Vec<i128> {
        let mut totals = vec![0; response.width().max(2)];
        for (row, &target) in self.scores.targets.iter().enumerate() {
            let weight = self.scores.weight(row);
            if response.has_classes() {
                totals[target as usize] += (weight * weight_unit) as i128;
            } else {
                totals[0] += (weight * weight_unit) as i128;
                totals[1] += (weight * target * target_unit) as i128;
            }
        }
        totals
    }

    fn gradients(
        &mut self,
        request: GradientRequest,
        starts_round: bool,
        is_exact: bool,
    ) -> GradientTotals {
        let Workspace { pairs, exact, kept_by_loss: kept, .. } = &mut self.work;
        let GradientRequest { output, units, centre, contrast } = request;
        let sink = if is_exact { Sink::Exact(exact) } else { Sink::Quantised(pairs) };
        let (loss, scores) =
            (self.loss.as_deref().expect("the scores have been set"), &self.scores);
        loss.gradients(GradientPass {
            scores,
            output,
            units,
            centre,
            contrast,
            starts_round,
            sink,
            kept,
        })
    }

    fn sum(&self, node: usize) -> GradStats {
        let (rows, pairs) = (self.work.sampled.rows(node), &self.work.pairs[..]);
        let sum = match rows.len() == pairs.len() {
            true => sum_cells(pairs),
            false => {
                rows.iter().fold(PackedGradHess::default(), |sum, &row| sum + pairs[row as usize])
            }
        };
        sum.unpack(self.work.format.count_bits)
    }

    fn maxima(&mut self, node: usize) -> Maxima {
        if self.work.exact.is_empty() {
            self.gradients(self.work.request.expect("gradients have been asked for"), false, true);
        }
        let terms = self.work.sampled.rows(node).iter().map(|&row| self.work.exact[row as usize]);
        terms.fold(Maxima::default(), |so_far, [gradient, hessian]| Maxima {
            gradient: so_far.gradient.max(gradient.abs()),
            hessian: so_far.hessian.max(hessian.abs()),
            ..so_far
        })
    }

    fn init_root(&mut self, sample: Option<RowSample>) {
        let (rows, Workspace { sampled, unsampled, marks, .. }) =
            (self.scores.rows(), &mut self.work);
        let Some(RowSample { key, fraction }) = sample else {
            return Partition::init_roots(rows, None, [sampled, unsampled]);
        };
        let limit = (fraction * u64::MAX as f64) as u64;
        marks.resize(rows, 0);
        let mut rest = &mut marks[..];
        for numbers in &self.shared.numbers {
            let (first, count) = (numbers.start, (numbers.end - numbers.start) as usize);
            let marks = rest.split_off_mut(..count).expect("each row has a number");
            widely_vectorised(
                #[inline(always)]
                move || {
                    for (index, mark) in marks.iter_mut().enumerate() {
                        *mark = u8::from(hash(key, first + index as u64) >= limit);
                    }
                },
            );
        }
        Partition::init_roots(rows, Some(marks), [sampled, unsampled]);
    }

    fn update_scores(&mut self, first_output: usize, leaves: &[usize], values: &[f64]) -> Extent {
        const MARKS: usize = u8::MAX as usize;
        let (rows, Workspace { sampled, unsampled, marks, .. }) =
            (self.scores.rows(), &mut self.work);
        let outputs = values.len() / leaves.len();
        let scores = &mut self.scores.values[first_output * rows..][..outputs * rows];
        // Scattering bytes and then adding in order misses the cache less than scattering values.
        marks.resize(rows, 0);
        for (first, marked) in (0..).step_by(MARKS).zip(leaves.chunks(MARKS)) {
            let (marks, mut by_mark) = (&mut marks[..], [0.0; MARKS + 1]);
            marks.fill(0);
            for (mark, &leaf) in (1..=u8::MAX).zip(marked) {
                for rows in [sampled.rows(leaf), unsampled.rows(leaf)] {
                    rows.iter().for_each(|&row| marks[row as usize] = mark);
                }
            }
            for (scores, values) in scores.chunks_mut(rows).zip(values.chunks(leaves.len())) {
                by_mark[1..][..marked.len()].copy_from_slice(&values[first..][..marked.len()]);
                let marked_scores = scores.iter_mut().zip(&*marks);
                marked_scores.for_each(|(score, &mark)| *score += by_mark[usize::from(mark)]);
            }
        }
        widely_vectorised(
            #[inline(always)]
            || extent(scores),
        )
    }

    /// A leaf's rows and their weight.
    fn size(&self, leaf: usize, weight_unit: f64) -> [i128; 2] {
        let rows = self.work.sampled.rows(leaf).iter().chain(self.work.unsampled.rows(leaf));
        let count = rows.clone().count() as i64;
        let weight = match &self.scores.weights {
            None => count * positive(weight_unit),
            Some(weights) => rows.map(|&row| positive(weights[row as usize] * weight_unit)).sum(),
        };
        [count.into(), weight.into()]
    }
}
