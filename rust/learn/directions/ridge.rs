//! The one direction of a linear fit.

use super::Examples;

/// The weight of each input for each target, with a penalty of one row on their squares.
pub fn ridge(rows: &Examples) -> Vec<Vec<f64>> {
    let (width, n_targets) = (rows.n_inputs(), rows.n_targets());
    // The normal equations, with a right-hand side for each target.
    let mut equations = vec![vec![0.0; width + n_targets]; width];
    let mut joined = Vec::new();
    for (inputs, targets) in (0..rows.count).map(|row| rows.row(row)) {
        joined.clear();
        joined.extend(inputs.iter().chain(targets).copied().map(f64::from));
        equations.iter_mut().zip(&joined).for_each(|(sums, &x)| add_multiple(sums, x, &joined));
    }
    (0..width).for_each(|input| equations[input][input] += 1.0);
    // They are positive definite, so elimination needs no pivoting.
    for input in 0..width {
        let pivot: Vec<f64> =
            equations[input].iter().map(|x| x / equations[input][input]).collect();
        for equation in &mut equations {
            let factor = -equation[input];
            add_multiple(equation, factor, &pivot);
        }
        equations[input] = pivot;
    }
    let weights = |target: usize| equations.iter().map(|row| row[width + target]).collect();
    (0..n_targets).map(weights).collect()
}

fn add_multiple(sums: &mut [f64], factor: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}
