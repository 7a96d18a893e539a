//! The search of a numeric column by a histogram with a cell for each bin and class.
//!
//! As in `lane_gains`, the Gini gain and the χ² that bounds the entropy gain are a sum over the
//! classes, which is here taken four classes at a time.

use super::histogram::{BinBuffers, cleared};
use super::lane_gains::class_gain;
use super::threshold::BestCut;
use super::{Candidate, Criterion, Division, NLogN, Side, SplitConstraints, add_moments, larger};
use crate::data::RowBins;
use crate::tree::ROUNDING;

type Four = [f64; 4];

/// One node's classes.
pub(super) struct ClassTable<'a> {
    /// Each row's weight and class.
    pub cells: &'a [(f64, u32)],
    pub totals: &'a [f64],
    pub criterion: Criterion,
    pub n_log_n: &'a NLogN,
    pub tolerance: f64,
}

/// The bins of the rows that have a value, and what the gain needs of all the rows that count.
struct Filled<'a> {
    /// Bin by class, and each bin's weight and rows.
    table: &'a [Four],
    sizes: &'a [[f64; 2]],
    /// By class, the weight and the factor of its term.
    both: &'a [Four],
    factors: &'a [Four],
    size: [f64; 2],
    least: f64,
}

impl ClassTable<'_> {
    /// Whether it is quicker than sorting the rows into a list.
    #[inline]
    pub fn suits(&self, bins: &RowBins) -> bool {
        /// A table of more is out of the cache, and its clearing and scanning cost far more.
        const CACHED_FOURS: usize = 1 << 14;
        let (classes, fours) = (self.totals.len(), self.totals.len().div_ceil(4));
        match self.criterion {
            Criterion::Gini if bins.count() * fours <= CACHED_FOURS => {
                bins.count() * (2 + fours) <= 5 * bins.rows()
            }
            _ => bins.count() * classes <= 2 * bins.rows(),
        }
    }

    #[inline(always)]
    pub fn best(
        &self,
        bins: &RowBins,
        BinBuffers { sums, sizes, .. }: &mut BinBuffers,
        constraints: SplitConstraints,
    ) -> Option<Candidate> {
        let (classes, fours) = (self.totals.len(), self.totals.len().div_ceil(4));
        let (table, rest) =
            cleared::<Four>(sums, (bins.count() + 3) * fours).split_at_mut(bins.count() * fours);
        let (sizes, cells) = (cleared::<[f64; 2]>(sizes, bins.count()), table.as_flattened_mut());
        bins.for_each(|position, bin| {
            let ((weight, class), size) = (self.cells[position as usize], &mut sizes[bin as usize]);
            cells[bin as usize * 4 * fours + class as usize] += weight;
            *size = add_moments(*size, [weight, 1.0]);
        });
        let present = bins.count() - usize::from(bins.has_missing);
        let ((table, missing), missing_size) =
            (table.split_at(present * fours), sizes.get(present).filter(|size| size[1] > 0.0));

        let (both, rest) = rest.split_at_mut(fours);
        let (factors, left) = rest.split_at_mut(fours);
        both.as_flattened_mut()[..classes].copy_from_slice(self.totals);
        let mut size = [self.totals.iter().sum(), bins.rows() as f64];
        if let Some(left_out) = missing_size.filter(|_| !constraints.places_missing) {
            both.as_flattened_mut()
                .iter_mut()
                .zip(missing.as_flattened())
                .for_each(|(all, own)| *all -= own);
            size = [size[0] - left_out[0], size[1] - left_out[1]];
        }
        for (factor, class) in factors.iter_mut().zip(&*both) {
            let divisors = if self.criterion == Criterion::Gini { [size[0]; 4] } else { *class };
            *factor = divisors.map(|divisor| 1.0 / larger(divisor, f64::MIN_POSITIVE));
        }
        let least = constraints.min_leaf_rows.max(1) as f64;
        let filled = Filled { table, sizes: &sizes[..present], both, factors, size, least };

        let mut best = BestCut::new(constraints.min_gain, self.tolerance);
        let placed = missing_size.filter(|_| constraints.places_missing);
        for &side in
            if placed.is_some() { &[Side::Right, Side::Left][..] } else { &[Side::Neither] }
        {
            best.missing = side;
            let size = placed.filter(|_| side == Side::Left).map_or([0.0; 2], |&size| {
                left.copy_from_slice(missing);
                size
            });
            match *left {
                // A copy, which stays in a register.
                [only] => self.scan(&filled, &mut [only], size, &mut best),
                _ => self.scan(&filled, left, size, &mut best),
            }
        }
        best.candidate(|bin, missing| Division::RankCut { low: bins.rank_of(bin), missing })
    }

    /// Moves the bins one by one to the `left`, whose weight and rows are `size`.
    #[inline(always)]
    fn scan(&self, filled: &Filled, left: &mut [Four], mut size: [f64; 2], best: &mut BestCut) {
        let (fours, [weight, rows]) = (left.len(), filled.size);
        let (both, factors) = (&filled.both[..fours], &filled.factors[..fours]);
        let is_bounded = matches!(self.criterion, Criterion::Gini | Criterion::Entropy);
        for (bin, &own_size) in filled.sizes.iter().enumerate() {
            size = add_moments(size, own_size);
            let (own, mut terms) = (&filled.table[bin * fours..][..fours], [0.0; 4]);
            for nth in 0..fours {
                for lane in 0..4 {
                    left[nth][lane] += own[nth][lane];
                    // W times the class's excess on the left, which is exact for whole weights.
                    let excess = left[nth][lane] * weight - both[nth][lane] * size[0];
                    terms[lane] += excess * factors[nth][lane] * excess;
                }
            }
            let (numerator, right) =
                ((terms[0] + terms[2]) + (terms[1] + terms[3]), weight - size[0]);
            if is_bounded && numerator <= best.min_gain * (size[0] * right) {
                continue;
            }
            if own_size[1] == 0.0 || size[1] < filled.least || rows - size[1] < filled.least {
                continue;
            }
            let gain = match self.criterion {
                // A right side this light may be nothing but rounding.
                Criterion::Gini if right <= ROUNDING * weight => 0.0,
                Criterion::Gini => numerator / (size[0] * right),
                criterion => {
                    let classes = left.as_flattened().iter().zip(both.as_flattened());
                    class_gain(
                        criterion,
                        self.n_log_n,
                        classes.map(|(&left, &both)| [left, both - left, both]),
                    )
                }
            };
            best.offer_gain(bin, gain, false);
        }
    }
}
