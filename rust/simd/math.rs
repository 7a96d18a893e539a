//! Arithmetic that the compiler can vectorise and that gives the same bits on every machine.
//!
//! It uses no fused multiply-add and no system library, so workers of any make agree.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this leaves a number below 2⁵¹, rounded to an integer, in the low bits of the sum.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The nearest integer to a number below 2⁵¹ in size.
#[inline(always)]
pub fn round(value: f64) -> i64 {
    (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// For an exponent within ±1022.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Unlike `f64::max`, one instruction.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The positions of a word's set bits, rising.
#[inline]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// The smallest and the largest value.
#[inline(always)]
pub fn extent(values: &[f64]) -> (f64, f64) {
    let (groups, rest) = values.as_chunks::<16>();
    let (mut lows, mut highs) = ([f64::INFINITY; 16], [f64::NEG_INFINITY; 16]);
    for group in groups {
        for lane in 0..16 {
            lows[lane] = smaller(lows[lane], group[lane]);
            highs[lane] = larger(highs[lane], group[lane]);
        }
    }
    (
        lows.iter().chain(rest).copied().fold(f64::INFINITY, smaller),
        highs.iter().chain(rest).copied().fold(f64::NEG_INFINITY, larger),
    )
}

/// Good to 13 digits; the argument is held within ±700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = smaller(larger(x, -700.0), 700.0);
    let shifted = x * LOG2_E + ROUNDER;
    let r = x - (shifted - ROUNDER) * LN_2;
    let r2 = r * r;
    let r4 = r2 * r2;
    let pair = |a: f64, b: f64| 1.0 / a + r * (1.0 / b);
    let low = (1.0 + r) + r2 * pair(2.0, 6.0);
    let middle = pair(24.0, 120.0) + r2 * pair(720.0, 5040.0);
    let high = pair(40_320.0, 362_880.0) + r2 * pair(3_628_800.0, 39_916_800.0);
    let series = low + r4 * (middle + r4 * high);
    f64::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// Good to 13 digits for a positive, normal number, and finite for zero.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    // Splits x into a power of two and a factor between √½ and √2.
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let power = f64::from_bits(bits >> 52 | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let factor = f64::from_bits((bits & FRACTION) + FRAC_1_SQRT_2.to_bits());
    let z = (factor - 1.0) / (factor + 1.0);
    let z2 = z * z;
    let z4 = z2 * z2;
    let pair = |odd: f64| 2.0 / odd + z2 * (2.0 / (odd + 2.0));
    power * LN_2 + z * (pair(1.0) + z4 * pair(5.0) + z4 * z4 * (pair(9.0) + z4 * pair(13.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_are_accurate() {
        for x in (-69_000..69_000).map(|step| f64::from(step) / 99.7) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 2e-13);
            assert!((ln(x.exp()) - x).abs() < 2e-13 * x.abs().max(1e-2));
        }
        assert_eq!((exp(0.0), ln(1.0)), (1.0, 0.0));
        assert!(ln(0.0).is_finite());
    }

    #[test]
    fn conversions_equal_the_casts() {
        assert_eq!([-3, 0, 40].map(power_of_two), [0.125, 1.0, (1u64 << 40) as f64]);
        assert_eq!([round(-2.5), round(0.4), round(1e15 + 0.75)], [-2, 0, 1_000_000_000_000_001]);
    }
}
