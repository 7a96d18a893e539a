//! The boosting loop.

use rand::Rng;

use super::command::{Command, RowSample, Rows};
use super::grow::{Grown, LeafwiseGrower};
use super::histogram_pool::HistogramPool;
use super::loss::{LeafRule, Loss, LossSpec, ResponseSummary};
use super::monotone::enforce_monotonicity;
use super::quantise::{GradStats, Units, bits_for, scale};
use super::split_finder::{CumulativeHistogram, Regularisation};
use super::{Settings, quantile};
use crate::data::ResponseKind;
use crate::data::bins::Bins;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::model::boosting::{Curves, Ensemble};
use crate::random::stream;
use crate::tree::Tree;

/// A leaf of a classifier needs this much hessian, in units of the mean weight.
const MIN_HESSIAN: f64 = 1e-3;
/// What each of 2³² terms may have in an `i128`.
const TOTAL_BITS: u32 = 90;

/// Boosts `rows`, which `bins` has coded. `threads` search the histograms.
pub fn boost<'a>(
    rows: &'a mut dyn Rows,
    validation: Option<&'a mut dyn Rows>,
    bins: &[Bins],
    settings: &Settings,
    threads: usize,
    job: &'a Job,
) -> Result<(Ensemble, Curves)> {
    let mut training = Dataset::survey(rows, settings, job)?;
    let mut validation = validation.map(|rows| Dataset::survey(rows, settings, job)).transpose()?;
    let base = training.best_constant()?;
    for dataset in [&mut training].into_iter().chain(&mut validation) {
        dataset.begin(&base)?;
    }
    let mut pool = HistogramPool::new(bins, &settings.monotone_constraints, threads);
    let mut model = Ensemble { link: training.loss.link(), base, trees: Vec::new() };
    let mut curves = Curves::default();
    let outputs = model.base.len();
    for round in 0..settings.rounds {
        let units = training.units();
        let sample = (settings.subsample < 1.0).then(|| RowSample {
            key: stream(settings.seed, round as u64).next_u64(),
            share: settings.subsample,
        });
        for output in 0..outputs {
            let gradients = Command::Gradients { output, units };
            let commands =
                [gradients, Command::InitRoot { sample }, Command::BuildHistogram { node: 0 }];
            // The gradients bring the loss after the previous round at little extra cost.
            let totals = training.rows.take(&commands, job)?.amounts;
            if round > 0 && output == 0 {
                curves.train.push(training.mean_loss(totals[0], units));
            }
            let root = training.root_sums(&bins[0]);
            let rules = training.rules(settings, output, units, totals[1], root);
            let grown = training.grow(settings, bins, &mut pool, rules, root, units)?;
            model.trees.push(training.add_tree(grown, output, settings, validation.as_mut())?);
        }
        job.advance();
        if let Some(validation) = &mut validation {
            let loss = validation.measure()?;
            if curves.best_rounds == 0 || loss < curves.validation[curves.best_rounds - 1] {
                curves.best_rounds = round + 1;
            }
            curves.validation.push(loss);
            if settings.patience.is_some_and(|rounds| round + 1 - curves.best_rounds >= rounds) {
                break;
            }
        } else {
            curves.best_rounds = round + 1;
        }
    }
    curves.train.push(training.measure()?);
    if settings.patience.is_some() {
        model.trees.truncate(curves.best_rounds * outputs);
    }
    Ok((model, curves))
}

/// The training rows or the validation rows, and what is known of them as a whole.
struct Dataset<'a> {
    rows: &'a mut dyn Rows,
    job: &'a Job,
    spec: LossSpec,
    loss: Box<dyn Loss>,
    count: u64,
    heaviest: f64,
    weight: f64,
    response: ResponseSummary,
    /// The extent of each output's scores.
    extents: Vec<(f64, f64)>,
}

impl<'a> Dataset<'a> {
    fn survey(rows: &'a mut dyn Rows, settings: &Settings, job: &'a Job) -> Result<Self> {
        let survey = rows.take(&[Command::Survey], job)?;
        let (spec, loss) = (settings.loss.clone(), settings.loss.build()?);
        let count = survey.amounts.first().map_or(0, |&count| count as u64);
        let (targets, heaviest) = (survey.extent, survey.heaviest);
        if !(1..=u64::from(u32::MAX)).contains(&count) {
            return Err(Error::Invalid(format!(
                "boosting takes 1 to {} rows, not {count}",
                u32::MAX
            )));
        }
        loss.check(targets)?;
        let weight_unit = scale(heaviest, TOTAL_BITS);
        let target_unit = scale(heaviest * targets.1.max(-targets.0), TOTAL_BITS);
        let response = settings.response;
        let totals =
            rows.take(&[Command::Totals { response, weight_unit, target_unit }], job)?.amounts;
        let weight = totals[..response.width()].iter().sum::<i128>() as f64 / weight_unit;
        let means = match response {
            ResponseKind::Numeric => {
                vec![(totals[1] as f64 / target_unit / weight).clamp(targets.0, targets.1)]
            }
            ResponseKind::Classes(count) => {
                totals[..count].iter().map(|&sum| sum as f64 / weight_unit / weight).collect()
            }
        };
        let response = ResponseSummary { extent: targets, means };
        Ok(Dataset {
            rows,
            job,
            spec,
            loss,
            count,
            heaviest,
            weight,
            response,
            extents: Vec::new(),
        })
    }

    fn best_constant(&mut self) -> Result<Vec<f64>> {
        let base = self.loss.start(&self.response)?;
        let LeafRule::Quantile(level) = self.loss.leaf_rule() else { return Ok(base) };
        let begin = Command::InitScores { loss: self.spec.clone(), base };
        let (commands, unit) =
            (&mut vec![begin, Command::InitRoot { sample: None }], self.weight_unit());
        quantile::of_leaves(self.rows, commands, &[0], level, unit, self.job)
    }

    fn begin(&mut self, base: &[f64]) -> Result<()> {
        let begin = Command::InitScores { loss: self.spec.clone(), base: base.to_vec() };
        self.extents = vec![self.rows.take(&[begin], self.job)?.extent; base.len()];
        Ok(())
    }

    fn units(&self) -> Units {
        let extent = self.extents.iter().fold(self.extents[0], |a, b| (a.0.min(b.0), a.1.max(b.1)));
        Units::new(
            self.loss.peaks(extent, self.response.extent).weighted(self.heaviest),
            self.count,
        )
    }

    fn weight_unit(&self) -> f64 {
        scale(self.heaviest, bits_for(self.count))
    }

    fn mean_loss(&self, total: i128, units: Units) -> f64 {
        total as f64 / units.loss / self.weight
    }

    fn measure(&mut self) -> Result<f64> {
        let units = self.units();
        let aggregate = self.rows.take(&[Command::Gradients { output: 0, units }], self.job)?;
        Ok(self.mean_loss(aggregate.amounts[0], units))
    }

    fn root_sums(&self, first_column: &Bins) -> GradStats {
        let mut cells = vec![0; 3 * first_column.count()];
        self.rows.add_histogram(0, 0, &mut cells);
        CumulativeHistogram::accumulate(&mut cells);
        CumulativeHistogram::new(&cells).all()
    }

    /// `squares` is the sum of the squared gradients of all rows, and `root` of the sampled ones.
    fn rules(
        &self,
        settings: &Settings,
        output: usize,
        units: Units,
        squares: i128,
        root: GradStats,
    ) -> Regularisation {
        let min_hessian = if settings.response.has_classes() { MIN_HESSIAN } else { 0.0 };
        let mean_square = squares as f64 / units.square / self.count as f64;
        Regularisation {
            noise: mean_square * root.rows as f64 / root.hessian.max(1) as f64,
            // Any larger penalty also makes every step nothing, and its square would overflow.
            l2: (settings.l2 * units.hessian).min(1e100),
            // The last class grows likelier as its score rises and as all the others fall.
            sign: if output + 1 == self.extents.len() { 1 } else { -1 },
            min_rows: settings.min_leaf_rows.into(),
            min_hessian: (min_hessian * self.weight / self.count as f64 * units.hessian) as i64,
        }
    }

    /// Grows a tree on the root that was just summed, and fits its leaves.
    fn grow(
        &mut self,
        settings: &Settings,
        bins: &[Bins],
        pool: &mut HistogramPool,
        rules: Regularisation,
        root: GradStats,
        units: Units,
    ) -> Result<Grown> {
        let to_step = units.hessian / units.gradient;
        let longest = match self.loss.leaf_rule() {
            LeafRule::Newton { max_step } => max_step / settings.learning_rate / to_step,
            LeafRule::Quantile(_) => f64::INFINITY,
        };
        let grower = LeafwiseGrower::new(settings, bins, pool, rules);
        let mut grown = grower.grow(self.rows, root, (-longest, longest), self.job)?;
        for node in &mut grown.tree.nodes {
            node.value *= to_step;
            node.split.iter_mut().for_each(|split| split.gain *= to_step / units.gradient);
        }
        if let LeafRule::Quantile(level) = self.loss.leaf_rule() {
            let nodes = grown.tree.nodes.iter_mut().zip(&grown.open_leaves);
            let (leaves, open_leaves): (Vec<_>, Vec<usize>) =
                nodes.filter(|(node, _)| node.is_leaf()).unzip();
            let unit = self.weight_unit();
            let values = quantile::of_leaves(
                self.rows,
                &mut grown.pending,
                &open_leaves,
                level,
                unit,
                self.job,
            )?;
            leaves.into_iter().zip(values).for_each(|(leaf, value)| leaf.value = value);
            enforce_monotonicity(&mut grown.tree, &settings.monotone_constraints);
        }
        Ok(grown)
    }

    /// Shrinks a tree and adds it to the scores of all rows.
    fn add_tree(
        &mut self,
        grown: Grown,
        output: usize,
        settings: &Settings,
        validation: Option<&mut Dataset>,
    ) -> Result<Tree> {
        let Grown { mut tree, open_leaves, splits, pending } = grown;
        tree.nodes.iter_mut().for_each(|node| node.value *= settings.learning_rate);
        let leaves: Vec<_> =
            tree.nodes.iter_mut().zip(open_leaves).filter(|(node, _)| node.is_leaf()).collect();
        let values: Vec<_> = leaves.iter().map(|(leaf, id)| (*id, leaf.value)).collect();
        if let Some(validation) = validation {
            let commands = [Command::InitRoot { sample: None }].into_iter().chain(splits).collect();
            validation.update_scores(commands, output, values.clone())?;
        }
        let sizes = self.update_scores(pending, output, values)?;
        for ((leaf, _), size) in leaves.into_iter().zip(sizes.chunks_exact(2)) {
            (leaf.rows, leaf.weight) = (size[0] as u32, size[1] as f64 / self.weight_unit());
        }
        tree.fill_inner_nodes();
        tree.nodes.shrink_to_fit();
        Ok(tree)
    }

    fn update_scores(
        &mut self,
        mut commands: Vec<Command>,
        output: usize,
        leaves: Vec<(usize, f64)>,
    ) -> Result<Vec<i128>> {
        commands.push(Command::UpdateScores { output, leaves, weight_unit: self.weight_unit() });
        let aggregate = self.rows.take(&commands, self.job)?;
        self.extents[output] = aggregate.extent;
        Ok(aggregate.amounts)
    }
}
