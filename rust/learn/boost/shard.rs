//! The rows that one thread works on, and how it takes each [`Command`].

use std::ops::Range;
use std::sync::Arc;

use super::binned::BinnedRows;
use super::command::{Aggregate, Command, Maxima, RowSample};
use super::histogram::{Histogram, HistogramBuilder, Layout};
use super::loss::{Extent, Loss};
use super::partition::Partition;
use super::quantile::Residuals;
use super::quantise::{CellFormat, MAX_SHARD_ROWS, PackedGradHess, Units, positive};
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
    /// The output, the units and the centre of the last gradients.
    pass: Option<(usize, Units, Option<f64>)>,
    format: CellFormat,
    pairs: Vec<PackedGradHess>,
    /// The same before quantising; empty until a node is measured.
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

    /// The same rows, for another fit.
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
                Command::Gradients { output, units, centre } => {
                    (work.pass, work.format) = (Some((output, units, centre)), units.format);
                    work.pairs.resize(scores.rows(), PackedGradHess::default());
                    work.exact.clear();
                    let totals = self.gradients(false);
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
                Command::SumNode { node } => {
                    let pairs = work.sampled.rows(node).iter().map(|&row| work.pairs[row as usize]);
                    let sum = pairs.fold(PackedGradHess::default(), |sum, pair| sum + pair);
                    aggregate.stats = sum.unpack(work.format.count_bits);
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
    pub fn add_histogram(&self, nth: usize, panel: usize, cells: &mut [PackedGradHess]) {
        self.shared.builder.add_to(cells, &self.work.histograms[nth], panel, self.work.format)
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

    fn gradients(&mut self, is_exact: bool) -> GradientTotals {
        let Workspace { pass, pairs, exact, kept_by_loss: kept, .. } = &mut self.work;
        let (Some(loss), Some((output, units, centre))) = (&self.loss, *pass) else {
            unreachable!("the scores have been set, and gradients asked for")
        };
        let sink = if is_exact { Sink::Exact(exact) } else { Sink::Quantised(pairs) };
        loss.gradients(GradientPass { scores: &self.scores, output, units, centre, sink, kept })
    }

    fn maxima(&mut self, node: usize) -> Maxima {
        if self.work.exact.is_empty() {
            self.gradients(true);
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

    fn update_scores(&mut self, output: usize, leaves: &[(usize, f64)]) -> Extent {
        let (rows, Workspace { sampled, unsampled, marks, .. }) =
            (self.scores.rows(), &mut self.work);
        let scores = &mut self.scores.values[output * rows..][..rows];
        // Scattering bytes and then adding in order misses the cache less than scattering values.
        marks.resize(rows, 0);
        for leaves in leaves.chunks(u8::MAX.into()) {
            let (marks, mut values) = (&mut marks[..], [0.0; 256]);
            marks.fill(0);
            for (mark, &(leaf, value)) in (1..=u8::MAX).zip(leaves) {
                values[usize::from(mark)] = value;
                for rows in [sampled.rows(leaf), unsampled.rows(leaf)] {
                    rows.iter().for_each(|&row| marks[row as usize] = mark);
                }
            }
            scores
                .iter_mut()
                .zip(marks)
                .for_each(|(score, mark)| *score += values[usize::from(*mark)]);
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
