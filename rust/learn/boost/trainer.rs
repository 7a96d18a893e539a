//! The boosting loop, a round at a time.

use super::Settings;
use super::command::{Aggregate, Command, GradientRequest, RowSample, Rows};
use super::dataset::Dataset;
use super::grow::{LeafwiseGrower, Routes, TreePlan};
use super::hooks::{Hooks, Metric};
use super::loss::LeafRule;
use super::monotone::enforce_monotonicity;
use super::new_levels::average_new_levels;
use super::quantise::{GradStats, Units};
use super::scores::FOURTH_POWER_UNIT;
use super::search::{HistogramPool, Regularisation};
use super::shared_splits::refit;
use crate::data::ResponseKind;
use crate::data::bins::Bins;
use crate::model::boosting::{Curves, Ensemble};
use crate::support::chance::Chance;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::hash;
use crate::tree::{Node, Tree};

/// A leaf of a classifier needs this much hessian, in observations.
const MIN_HESSIAN: f64 = 1e-3;

/// The rows of one fit.
pub struct Problem<'a> {
    pub training: Box<dyn Rows + 'a>,
    pub validation: Option<Box<dyn Rows + 'a>>,
    pub hooks: Hooks<'a>,
    pub bins: &'a [Bins],
    pub response: ResponseKind,
    /// How many threads search the histograms.
    pub threads: usize,
}

pub struct Trainer<'a> {
    settings: &'a Settings,
    bins: &'a [Bins],
    response: ResponseKind,
    training: Dataset<'a>,
    validation: Option<Dataset<'a>>,
    metric: Option<Metric<'a>>,
    pool: HistogramPool<'a>,
    base: Vec<f64>,
    rounds: usize,
    pub curves: Curves,
}

impl<'a> Trainer<'a> {
    pub fn new(problem: Problem<'a>, settings: &'a Settings, job: &'a Job) -> Result<Self> {
        let Problem {
            hooks: Hooks { objective, metric, offsets }, bins, response, threads, ..
        } = problem;
        let dataset = |rows| Dataset::new(rows, &settings.loss, response, job);
        let (mut training, mut validation) =
            (dataset(problem.training)?, problem.validation.map(dataset).transpose()?);
        training.objective = objective.or(training.objective.take());
        let (mut base, mut offsets) =
            (training.best_constant()?, offsets.into_iter().flatten().peekable());
        if offsets.peek().is_some() {
            base.fill(0.0);
        }
        for dataset in [&mut training].into_iter().chain(&mut validation) {
            dataset.init_scores(&base)?;
            offsets.next().map(|offsets| dataset.add_scores(offsets)).transpose()?;
        }
        let (pool, curves) =
            (HistogramPool::new(bins, &settings.monotone, threads), Curves::default());
        Ok(Trainer {
            settings,
            bins,
            response,
            training,
            validation,
            metric,
            pool,
            base,
            rounds: 0,
            curves,
        })
    }

    /// Grows all the rounds, or stops early and keeps the best.
    pub fn run(mut self) -> Result<(Ensemble, Curves)> {
        let (mut trees, patience) = (Vec::new(), self.settings.patience);
        while self.rounds < self.settings.n_trees
            && patience.is_none_or(|patience| self.rounds - self.curves.best_rounds < patience)
        {
            trees.extend(self.round()?.into_iter().map(|mut tree| {
                tree.fill_inner_nodes();
                tree.nodes.shrink_to_fit();
                tree
            }));
            self.training.job.advance();
        }
        self.curves.train.push(self.training.measure()?);
        if patience.is_some() {
            trees.truncate(self.curves.best_rounds * self.base.len());
        }
        average_new_levels(&mut trees, self.base.len(), self.bins, &self.settings.ordered_factors);
        let base = self.base.iter().map(|base| base + self.settings.shift).collect();
        Ok((Ensemble { link: self.training.loss.link(), base, trees }, self.curves))
    }

    /// Adds a tree to each output. Their inner nodes have no statistics yet.
    pub fn round(&mut self) -> Result<Vec<Tree>> {
        let (key, fraction) =
            (hash(hash(self.settings.seed, 0), self.rounds as u64), self.settings.subsample);
        let sample = (fraction < 1.0).then_some(RowSample { key, fraction });
        let (units, centre) = (self.training.units()?, self.centre()?);
        // The trees with random thresholds are spread evenly through the rounds.
        let drawn = |rounds: usize| (rounds as f64 * self.settings.random_thresholds).floor();
        let draws_thresholds = drawn(self.rounds + 1) > drawn(self.rounds);
        let mut trees = Vec::with_capacity(self.base.len());
        let contrast = self.shares_splits().then(|| hash(key, u64::MAX));
        while trees.len() < self.base.len() {
            let output = trees.len();
            let commands = [
                Command::Gradients(GradientRequest { output, units, centre, contrast }),
                Command::InitRoot { sample },
                Command::SumNode { node: 0 },
                Command::BuildHistogram { node: 0 },
            ];
            let root = self.training.rows.take(&commands, self.training.job)?;
            // The gradients bring the loss after the previous round at little extra cost.
            if self.rounds > 0 && output == 0 {
                self.curves.train.push(self.training.mean_loss(root.amounts[0], units));
            }
            let plan = TreePlan {
                rules: self.regularisation(&root, units),
                units,
                rows: self.training.count,
                // The last class grows likelier as its score rises and as all the others fall.
                sign: if output + 1 == self.base.len() { 1 } else { -1 },
                is_weighted: self.training.is_weighted(),
                draws_thresholds,
                key: hash(!key, output as u64),
            };
            let (mut grown, routes) = self.grow(plan, root.stats[0])?;
            self.add_trees(&mut grown, routes, output)?;
            trees.append(&mut grown);
        }
        self.rounds += 1;
        self.validate()?;
        Ok(trees)
    }

    fn shares_splits(&self) -> bool {
        self.settings.shared_splits && self.base.len() > 1
    }

    /// The settings in the units of one tree, given the answer to the commands that start it.
    fn regularisation(&self, root: &Aggregate, units: Units) -> Regularisation {
        let (count, squares) = (self.training.count as f64, root.amounts[1] as f64);
        let mean_square = squares / units.square / count;
        let fourth_powers = root.amounts[2] as f64 / FOURTH_POWER_UNIT;
        let skewness = Chance::skewness_of(squares, fourth_powers, count);
        let row_weight = self.settings.l2_unit.unwrap_or(self.training.mean_weight());
        let row_hessian = row_weight * units.hessian;
        Regularisation {
            noise: mean_square * root.stats[0].rows as f64 / root.stats[0].hessian.max(1) as f64,
            skewness: skewness
                * (count / root.stats[0].rows.max(1) as f64 * root.stats[0].hessian as f64).sqrt(),
            // Any larger penalty also makes every step nothing, and its square would overflow.
            l2: (self.settings.l2 * row_hessian).min(1e60),
            path_smoothing: self.settings.path_smoothing,
            min_rows: self.settings.min_samples_leaf.into(),
            min_hessian: if self.response.has_classes() {
                (MIN_HESSIAN * row_hessian) as i64
            } else {
                0
            },
        }
    }

    /// Each held-out row's scores side by side.
    pub fn validation_scores(&self) -> Result<Vec<f64>> {
        self.validation.as_ref().map_or(Ok(Vec::new()), |dataset| dataset.rows.scores())
    }

    /// A far quantile's gradient is the same for nearly all rows, however wrong their answers are.
    /// So every other tree takes its shape from which errors are above some other quantile of them.
    fn centre(&mut self) -> Result<Option<f64>> {
        let is_due = self.far_level().is_some() && self.rounds.is_multiple_of(2);
        // Steps of the golden ratio spread the levels evenly.
        let level = 0.02 + 0.96 * (0.5 + (self.rounds / 2) as f64 * 0.618_034).fract();
        is_due.then(|| Ok(-self.training.residual_quantile(level)?)).transpose()
    }

    /// The level of a quantile other than the median.
    fn far_level(&self) -> Option<f64> {
        match self.training.loss.leaf_rule() {
            LeafRule::Quantile(level) => (level != 0.5).then_some(level),
            LeafRule::Newton { .. } => None,
        }
    }

    /// Grows a tree on the root that was just summed, and fits its leaves. With shared splits, it
    /// gives a tree for every output.
    fn grow(&mut self, plan: TreePlan, root: GradStats) -> Result<(Vec<Tree>, Routes)> {
        let (units, rules, rule) = (plan.units, plan.rules, self.training.loss.leaf_rule());
        let to_step = units.hessian / units.gradient;
        let longest = match rule {
            LeafRule::Newton { max_step } => max_step / self.settings.learning_rate / to_step,
            LeafRule::Quantile(_) => f64::INFINITY,
        };
        let grower = LeafwiseGrower::new(self.settings, self.bins, &mut self.pool, plan);
        let (bounds, job) = ((-longest, longest), self.training.job);
        let (tree, mut routes) = grower.grow(&mut *self.training.rows, root, bounds, job)?;
        let mut trees = vec![tree];
        if self.shares_splits() {
            routes.pending.push(Command::SumOutputs { leaves: routes.leaves.clone() });
            let sums = self.training.rows.take(&std::mem::take(&mut routes.pending), job)?.stats;
            let by_output = sums.chunks(routes.leaves.len());
            trees = by_output.map(|leaves| refit(&trees[0], leaves, rules, bounds)).collect();
        }
        for node in trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
            node.value *= to_step;
            node.split.iter_mut().for_each(|split| split.gain *= to_step / units.gradient);
        }
        if let LeafRule::Quantile(level) = rule {
            let values =
                self.training.leaf_quantiles(&mut routes.pending, &routes.leaves, level)?;
            leaves_of(&mut trees).zip(values).for_each(|(leaf, value)| leaf.value = value);
            enforce_monotonicity(&mut trees[0], &self.settings.monotone);
        }
        Ok((trees, routes))
    }

    /// Shrinks trees that have the same splits, and adds each to one output's scores of all rows.
    fn add_trees(&mut self, trees: &mut [Tree], routes: Routes, first_output: usize) -> Result<()> {
        let Routes { leaves, splits, pending } = routes;
        let nodes = trees.iter_mut().flat_map(|tree| &mut tree.nodes);
        nodes.for_each(|node| node.value *= self.settings.learning_rate);
        let values = |trees: &mut [Tree]| leaves_of(trees).map(|leaf| leaf.value).collect();
        let sizes =
            self.training.update_scores(pending, first_output, leaves.clone(), values(trees))?;
        // Shrunken steps would leave a far quantile's coverage lagging behind its shape.
        let lag =
            self.far_level().map_or(Ok(0.0), |level| self.training.residual_quantile(level))?;
        if lag != 0.0 {
            self.training.update_scores(Vec::new(), first_output, vec![0], vec![lag])?;
        }
        for (leaf, &(rows, weight)) in leaves_of(trees).zip(sizes.iter().cycle()) {
            (leaf.rows, leaf.weight, leaf.value) = (rows, weight, leaf.value + lag);
        }
        if let Some(validation) = &mut self.validation {
            let commands = [Command::InitRoot { sample: None }].into_iter().chain(splits).collect();
            validation.update_scores(commands, first_output, leaves, values(trees))?;
        }
        Ok(())
    }

    fn validate(&mut self) -> Result<()> {
        let Curves { validation: curve, best_rounds, .. } = &mut self.curves;
        let Some(validation) = &mut self.validation else {
            *best_rounds = self.rounds;
            return Ok(());
        };
        let loss = match &self.metric {
            None => validation.measure()?,
            Some(metric) => {
                let scores = validation.rows.scores()?;
                let (link, width) = (validation.loss.link(), self.response.width());
                let mut answers = vec![0.0; validation.count as usize * width];
                let rows =
                    scores.chunks_exact(self.base.len()).zip(answers.chunks_exact_mut(width));
                rows.for_each(|(scores, answers)| link.invert(scores, answers));
                metric(answers)?
            }
        };
        if *best_rounds == 0 || loss < curve[*best_rounds - 1] {
            *best_rounds = self.rounds;
        }
        curve.push(loss);
        Ok(())
    }
}

fn leaves_of(trees: &mut [Tree]) -> impl Iterator<Item = &mut Node> {
    trees.iter_mut().flat_map(|tree| &mut tree.nodes).filter(|node| node.is_leaf())
}
