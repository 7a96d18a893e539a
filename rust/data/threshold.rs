//! Where to cut between two numbers, and how many digits it takes to say so.

use serde::{Deserialize, Serialize};

/// Values below it are on one side, and all others on the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    pub value: f64,
    /// The significant digits that keep it strictly between the training values around it when
    /// printed; zero if it must be printed in full.
    pub digits: u8,
}

impl Threshold {
    /// Midway between two neighbouring training values, `low < high`.
    #[inline]
    pub fn between(low: f64, high: f64) -> Self {
        let value = midpoint(low, high);
        Threshold { value, digits: digits_between(low, value, high) }
    }
}

/// A value in `(low, high]`, halfway where doubles allow it.
pub fn midpoint(low: f64, high: f64) -> f64 {
    if low == f64::NEG_INFINITY {
        return if high == f64::INFINITY { 0.0 } else { f64::MIN };
    }
    let middle = low.midpoint(high);
    if middle > low { middle } else { high }
}

const MIN_DIGITS: u8 = 6;

#[inline]
fn digits_between(low: f64, threshold: f64, high: f64) -> u8 {
    // Six digits move a number by at most 5e-6 of itself; this spares most nodes the formatting.
    if (threshold - low).min(high - threshold) > 1e-5 * threshold.abs() {
        return MIN_DIGITS;
    }
    digits_by_printing(low, threshold, high)
}

#[cold]
fn digits_by_printing(low: f64, threshold: f64, high: f64) -> u8 {
    let separates = |digits: &u8| {
        let printed = format!("{threshold:.*e}", usize::from(digits - 1));
        printed.parse().is_ok_and(|rounded: f64| low < rounded && rounded < high)
    };
    (MIN_DIGITS..=17).find(separates).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_separates_any_two_doubles() {
        let values = [f64::NEG_INFINITY, f64::MIN, -1.0, 0.0, 5e-324, 1.0, 1f64.next_up()];
        let values = [&values[..], &[f64::MAX, f64::INFINITY]].concat();
        for (index, &low) in values.iter().enumerate() {
            for &high in &values[index + 1..] {
                let cut = Threshold::between(low, high).value;
                assert!(low < cut && cut <= high);
            }
        }
    }

    #[test]
    fn a_threshold_gets_the_digits_it_needs() {
        assert_eq!(digits_between(1.9, 2.45, 3.0), 6);
        assert_eq!(digits_between(20240103.0, 20240103.5, 20240104.0), 9);
        assert_eq!(digits_between(1.0, 1f64.next_up(), 1f64.next_up()), 0);
    }
}
