//! Running totals over a column's bins, of which the last holds the missing values.

use super::{CellLayout, GradStats, PackedGradHess};

/// One array for each term, so that the scans vectorise.
#[derive(Default)]
pub struct Cumulative {
    gradients: Vec<i64>,
    hessians: Vec<i64>,
    rows: Vec<i64>,
    bins: usize,
}

impl Cumulative {
    /// Whatever the cells lack of `total` is in the `common` bin.
    #[inline(always)]
    pub fn load(
        &mut self,
        cells: &[PackedGradHess],
        layout: CellLayout,
        common: Option<u8>,
        total: GradStats,
    ) {
        let [gradients, hessians, rows] = self.reset(cells.len() >> u8::from(layout.is_wide));
        layout.accumulate(
            cells,
            #[inline(always)]
            |bin, sum| {
                (gradients[bin], hessians[bin], rows[bin]) = (sum.gradient, sum.hessian, sum.rows);
            },
        );
        if let Some(common) = common {
            let rest = total - self.all();
            (common.into()..self.bins).for_each(|bin| self.set(bin, self.through(bin) + rest));
        }
    }

    /// Makes room for so many bins.
    #[inline(always)]
    pub fn reset(&mut self, bins: usize) -> [&mut [i64]; 3] {
        self.bins = bins;
        if self.rows.len() < bins {
            (self.gradients, self.hessians, self.rows) =
                (vec![0; bins], vec![0; bins], vec![0; bins]);
        }
        [&mut self.gradients[..bins], &mut self.hessians[..bins], &mut self.rows[..bins]]
    }

    #[inline(always)]
    pub fn set(&mut self, bin: usize, sum: GradStats) {
        (self.gradients[bin], self.hessians[bin], self.rows[bin]) =
            (sum.gradient, sum.hessian, sum.rows);
    }

    /// The gradients, hessians and rows through each bin that holds values.
    #[inline(always)]
    pub fn present(&self) -> [&[i64]; 3] {
        let bins = self.missing_bin();
        [&self.gradients[..bins], &self.hessians[..bins], &self.rows[..bins]]
    }

    #[inline(always)]
    pub fn through(&self, bin: usize) -> GradStats {
        GradStats {
            gradient: self.gradients[bin],
            hessian: self.hessians[bin],
            rows: self.rows[bin],
        }
    }

    #[inline(always)]
    pub fn bin(&self, bin: usize) -> GradStats {
        self.through(bin)
            - bin.checked_sub(1).map_or(GradStats::default(), |below| self.through(below))
    }

    #[inline(always)]
    pub fn missing_bin(&self) -> usize {
        self.bins - 1
    }

    #[inline(always)]
    pub fn all(&self) -> GradStats {
        self.through(self.missing_bin())
    }
}
