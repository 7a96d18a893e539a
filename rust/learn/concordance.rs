//! Harrell's concordance of risks with right-censored times.

/// The weighted share of the comparable pairs in which the earlier event has the higher risk; equal
/// risks count half. An event is compared with later times, and with those censored at its own.
/// A pair weighs the product of its rows' weights. NaN if there is no such pair.
///
/// Rows whose risk is NaN are left out.
pub fn concordance(times: &[f64], events: &[bool], risks: &[f64], weights: Option<&[f64]>) -> f64 {
    let sorted_by = |keys: &[f64]| {
        let known = (0..risks.len()).filter(|&row| !risks[row].is_nan());
        let mut rows: Vec<(f64, usize)> = known.map(|row| (keys[row], row)).collect();
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        rows
    };
    let (mut ranks, mut n_ranks) = (vec![0; risks.len()], 0);
    for tied in sorted_by(risks).chunk_by(|a, b| a.0 == b.0) {
        tied.iter().for_each(|&(_, row)| ranks[row] = n_ranks);
        n_ranks += 1;
    }
    // Products of weights could overflow.
    let unit = weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row] / unit);

    let mut later = WeightByRank::new(n_ranks);
    let (mut concordant, mut comparable) = (0.0, 0.0);
    for tied in sorted_by(times).chunk_by(|a, b| a.0 == b.0).rev() {
        let rows = |event| tied.iter().map(|pair| pair.1).filter(move |&row| events[row] == event);
        rows(false).for_each(|row| later.add(ranks[row], weight(row)));
        for row in rows(true) {
            concordant += weight(row) * (later.below(ranks[row]) + later.at[ranks[row]] / 2.0);
            comparable += weight(row) * later.total;
        }
        rows(true).for_each(|row| later.add(ranks[row], weight(row)));
    }
    concordant / comparable
}

struct WeightByRank {
    at: Vec<f64>,
    /// A Fenwick tree, indexed from 1.
    sums: Vec<f64>,
    total: f64,
}

impl WeightByRank {
    fn new(n_ranks: usize) -> Self {
        WeightByRank { at: vec![0.0; n_ranks], sums: vec![0.0; n_ranks + 1], total: 0.0 }
    }

    fn add(&mut self, rank: usize, weight: f64) {
        self.at[rank] += weight;
        self.total += weight;
        let mut index = rank + 1;
        while index < self.sums.len() {
            self.sums[index] += weight;
            index += index & index.wrapping_neg();
        }
    }

    fn below(&self, rank: usize) -> f64 {
        let (mut sum, mut index) = (0.0, rank);
        while index > 0 {
            sum += self.sums[index];
            index &= index - 1;
        }
        sum
    }
}
