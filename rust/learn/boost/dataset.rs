//! The training rows or the validation rows, and what is known of them as a whole.

use super::command::{Command, GradientRequest, Rows};
use super::hooks::Objective;
use super::loss::{Extent, Loss, LossSpec, ResponseSummary, Start};
use super::quantile;
use super::quantise::{TermBounds, Units, bits_for, scale};
use crate::data::ResponseKind;
use crate::support::error::{Error, Result};
use crate::support::job::Job;

/// The bits that each of 2³² terms may have, if their sum is to fit an `i128`.
const TOTAL_BITS: u32 = 90;

pub struct Dataset<'a> {
    pub rows: Box<dyn Rows + 'a>,
    pub job: &'a Job,
    pub loss: Box<dyn Loss>,
    pub count: u64,
    weight: f64,
    pub objective: Option<Objective<'a>>,
    /// The mean loss that the objective last gave.
    given_loss: Option<f64>,
    spec: LossSpec,
    heaviest: f64,
    response: ResponseSummary,
    /// The least and the greatest score of each output.
    extents: Vec<Extent>,
}

impl<'a> Dataset<'a> {
    pub fn new(
        mut rows: Box<dyn Rows + 'a>,
        spec: &LossSpec,
        response: ResponseKind,
        job: &'a Job,
    ) -> Result<Self> {
        let (survey, loss) = (rows.take(&[Command::Survey], job)?, spec.build()?);
        let count = survey.amounts.first().map_or(0, |&count| count as u64);
        let (extent, heaviest) = (survey.extent, survey.maxima.weight);
        if !(1..=u64::from(u32::MAX)).contains(&count) {
            return Err(Error::Invalid(format!(
                "boosting takes 1 to {} rows, not {count}",
                u32::MAX
            )));
        }
        loss.check(extent)?;
        let weight_unit = scale(heaviest, TOTAL_BITS);
        let target_unit = scale(heaviest * extent.1.max(-extent.0), TOTAL_BITS);
        let totals =
            rows.take(&[Command::Totals { response, weight_unit, target_unit }], job)?.amounts;
        let weight = totals[..response.width()].iter().sum::<i128>() as f64 / weight_unit;
        let means = match response.has_classes() {
            true => totals[..response.width()]
                .iter()
                .map(|&sum| sum as f64 / weight_unit / weight)
                .collect(),
            false => vec![(totals[1] as f64 / target_unit / weight).clamp(extent.0, extent.1)],
        };
        let (spec, response) = (spec.clone(), ResponseSummary { extent, means });
        Ok(Dataset {
            objective: loss.objective(&*rows)?,
            rows,
            job,
            loss,
            count,
            weight,
            given_loss: None,
            spec,
            heaviest,
            response,
            extents: Vec::new(),
        })
    }

    /// The scores from which a model of these rows starts.
    pub fn best_constant(&mut self) -> Result<Vec<f64>> {
        match self.loss.start(&self.response)? {
            Start::Scores(scores) => Ok(scores),
            Start::Quantile(level) => {
                self.init_scores(&[0.0])?;
                Ok(vec![self.residual_quantile(level)?])
            }
        }
    }

    pub fn init_scores(&mut self, base: &[f64]) -> Result<()> {
        let command = Command::InitScores { loss: self.spec.clone(), base: base.to_vec() };
        self.extents = vec![self.rows.take(&[command], self.job)?.extent; base.len()];
        Ok(())
    }

    pub fn add_scores(&mut self, by_row: Vec<f64>) -> Result<()> {
        self.require_length(&by_row, self.extents.len())?;
        let extent = self.rows.take(&[Command::AddScores { by_row }], self.job)?.extent;
        self.extents.fill(extent);
        Ok(())
    }

    /// The quantile of all the rows' residuals.
    pub fn residual_quantile(&mut self, level: f64) -> Result<f64> {
        Ok(self.leaf_quantiles(&mut vec![Command::InitRoot { sample: None }], &[0], level)?[0])
    }

    /// The quantile of the sampled rows' residuals in each leaf, after taking `pending`.
    pub fn leaf_quantiles(
        &mut self,
        pending: &mut Vec<Command>,
        leaves: &[usize],
        level: f64,
    ) -> Result<Vec<f64>> {
        let unit = self.weight_unit();
        quantile::of_leaves(&mut *self.rows, pending, leaves, level, unit, self.job)
    }

    pub fn mean_weight(&self) -> f64 {
        self.weight / self.count as f64
    }

    /// Whether the rows' weights differ.
    pub fn is_weighted(&self) -> bool {
        self.heaviest > self.mean_weight() * (1.0 + 1e-9)
    }

    /// The fixed-point units in which the present scores' gradients fit.
    pub fn units(&mut self) -> Result<Units> {
        let bounds = match &self.objective {
            None => {
                let extent =
                    self.extents.iter().fold(self.extents[0], |a, b| (a.0.min(b.0), a.1.max(b.1)));
                self.loss.term_bounds(extent, self.response.extent)
            }
            Some(objective) => {
                let (gradients, hessians, loss) = objective(self.rows.scores()?)?;
                [&gradients, &hessians]
                    .iter()
                    .try_for_each(|terms| self.require_length(terms, 1))?;
                let [gradient, hessian] = [&gradients, &hessians]
                    .map(|terms| terms.iter().fold(0.0, |peak, term| term.abs().max(peak)));
                let by_row = gradients.into_iter().zip(hessians).map(Into::into).collect();
                self.rows.take(&[Command::SetTerms { by_row }], self.job)?;
                self.given_loss = Some(loss);
                TermBounds { gradient, hessian, loss: 1.0 }
            }
        };
        Ok(Units::new(bounds.weighted(self.heaviest), self.count))
    }

    pub fn mean_loss(&self, total: i128, units: Units) -> f64 {
        self.given_loss.unwrap_or(total as f64 / units.loss / self.weight)
    }

    pub fn measure(&mut self) -> Result<f64> {
        if let Some(objective) = &self.objective {
            return Ok(objective(self.rows.scores()?)?.2);
        }
        let units = self.units()?;
        let request = GradientRequest { output: 0, units, centre: None, contrast: None };
        let totals = self.rows.take(&[Command::Gradients(request)], self.job)?;
        Ok(self.mean_loss(totals.amounts[0], units))
    }

    /// Takes `commands`, and then [`Command::UpdateScores`]. Returns each leaf's rows and weight.
    pub fn update_scores(
        &mut self,
        mut commands: Vec<Command>,
        first_output: usize,
        leaves: Vec<usize>,
        values: Vec<f64>,
    ) -> Result<Vec<(u32, f64)>> {
        let (weight_unit, outputs) = (self.weight_unit(), values.len() / leaves.len());
        commands.push(Command::UpdateScores { first_output, leaves, values, weight_unit });
        let aggregate = self.rows.take(&commands, self.job)?;
        self.extents[first_output..][..outputs].fill(aggregate.extent);
        let sizes = aggregate.amounts.chunks_exact(2);
        Ok(sizes.map(|size| (size[0] as u32, size[1] as f64 / weight_unit)).collect())
    }

    fn require_length(&self, by_row: &[f64], width: usize) -> Result<()> {
        let fits = by_row.len() == self.count as usize * width;
        fits.then_some(())
            .ok_or_else(|| Error::Invalid("a hook's values do not match the rows".into()))
    }

    fn weight_unit(&self) -> f64 {
        scale(self.heaviest, bits_for(self.count))
    }
}
