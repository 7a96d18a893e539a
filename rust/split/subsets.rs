//! Sets of levels for three or more classes, where no one order need hold the best.

use super::classes::ClassSides;
use super::levels::{Group, charge};
use super::{Candidate, Division, SplitConstraints, Sweep};
use crate::data::Lookup;

pub(super) const MAX_EXHAUSTIVE_LEVELS: usize = 12;
const POWER_ITERATIONS: usize = 24;

/// The weight of each class in each level, without the zeros.
pub(super) struct LevelTable {
    cells: Vec<(u32, f64)>,
    starts: Vec<usize>,
    classes: usize,
}

impl LevelTable {
    pub fn new(
        groups: &[Group],
        entries: &[u32],
        rows: Lookup<(f64, u32)>,
        classes: usize,
    ) -> Self {
        let (mut cells, mut starts) = (Vec::<(u32, f64)>::new(), vec![0]);
        let mut latest_cell: Vec<Option<usize>> = vec![None; classes];
        for group in groups {
            let start = cells.len();
            for (weight, class) in entries[group.range()].iter().map(|&entry| rows.get(entry)) {
                match latest_cell[class as usize] {
                    Some(cell) if cell >= start => cells[cell].1 += weight,
                    _ => {
                        latest_cell[class as usize] = Some(cells.len());
                        cells.push((class, weight));
                    }
                }
            }
            starts.push(cells.len());
        }
        LevelTable { cells, starts, classes }
    }

    fn level(&self, index: usize) -> &[(u32, f64)] {
        &self.cells[self.starts[index]..self.starts[index + 1]]
    }

    /// Tries every subset, in Gray-code order so that each step moves one level.
    pub fn best_subset(
        &self,
        mut sweep: ClassSides,
        groups: Vec<Group>,
        constraints: SplitConstraints,
        tolerance: f64,
    ) -> Option<Candidate> {
        let rows = groups.last()?.range().end;
        let (mut subset, mut left_rows, mut min_gain, mut best) =
            (0u32, 0, constraints.min_gain, None);
        // The last level stays on the right, since a subset and its complement are one split.
        for step in 1u32..1 << (groups.len() - 1) {
            let moved = step.trailing_zeros() as usize;
            subset ^= 1 << moved;
            let (goes_left, size) = (subset >> moved & 1 == 1, groups[moved].range().len());
            left_rows = if goes_left { left_rows + size } else { left_rows - size };
            for &(class, weight) in self.level(moved) {
                sweep.transfer(class, if goes_left { weight } else { -weight });
            }
            let gain = sweep.gain();
            if gain > min_gain && left_rows.min(rows - left_rows) >= constraints.min_leaf_rows {
                let levels = [subset.count_ones() as usize, groups.len()];
                let merit = gain - charge(constraints, levels, [left_rows, rows]);
                if merit > min_gain {
                    (best, min_gain) = (Some((subset, gain)), merit + tolerance);
                }
            }
        }
        let (subset, gain) = best?;
        let side = |bit| groups.iter().enumerate().filter(move |(i, _)| subset >> i & 1 == bit);
        let groups = side(1).chain(side(0)).map(|(_, group)| *group).collect();
        Some(Candidate {
            gain,
            division: Division::Groups { groups, left: subset.count_ones() as usize },
        })
    }

    /// Sets each group's mean to its score on the first principal component of the levels' class
    /// shares (Coppersmith, Hong and Hosking 1999), found by power iteration.
    pub fn project_on_principal_axis(&self, groups: &mut [Group]) {
        let weight: f64 = groups.iter().map(|group| group.weight).sum();
        // Irregular, so that no symmetry among the classes can hide the axis from the start.
        let mut axis: Vec<f64> = (1..=self.classes).map(|class| libm::sin(class as f64)).collect();
        for _ in 0..POWER_ITERATIONS {
            for (index, group) in groups.iter_mut().enumerate() {
                group.sum =
                    self.level(index).iter().map(|&(class, w)| w * axis[class as usize]).sum();
            }
            let mean = groups.iter().map(|group| group.sum).sum::<f64>() / weight;
            axis.fill(0.0);
            for (index, group) in groups.iter().enumerate() {
                let score = group.sum / group.weight - mean;
                self.level(index).iter().for_each(|&(class, w)| axis[class as usize] += w * score);
            }
            let size = axis.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
            if size == 0.0 {
                return;
            }
            axis.iter_mut().for_each(|value| *value /= size);
        }
    }
}
