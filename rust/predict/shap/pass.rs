//! One pass down and up a tree, for a block of rows and a few quadrature points.
//!
//! A column's factor is `z + t × gap`, where `gap = o − z`. On the way down, a fork gets the product
//! of the factors of the path's other columns. On the way up, it gets the sum over the answers below
//! it of the value times the factors that arise there. A split on a column that was split higher up
//! replaces that column's factor, so it divides out the old one and takes back the old credit.

use super::plan::{Fork, Plan};
use super::quadrature::Point;
use super::router::SPREAD;
use super::{LANES, Lanes};
use crate::simd::vectorised;
use crate::support::error::Result;
use crate::support::job::Job;

/// Bounds the memory of a tree that is both deep and wide. More points take more passes.
const POINTS_AT_ONCE: usize = 12;
/// Keeps a factor's inverse finite. Below a smaller factor, nothing has any weight.
const MIN_FACTOR: f64 = 1e-200;

/// What is known of a fork on the current path.
#[derive(Clone, Default)]
#[repr(C, align(64))]
struct Frame {
    ways: Lanes,
    /// The `o` of the parent's column on entering, and of its own column before its split.
    entry_o: Lanes,
    earlier_o: Lanes,
    entry_z: f64,
    earlier_z: f64,
    column: usize,
    has_earlier: bool,
}

/// The same at one quadrature point.
#[derive(Clone, Default)]
#[repr(C, align(64))]
struct PointSums {
    /// The point's weight, times the factors of the other columns on the path.
    others: Lanes,
    /// The inverse of the column's earlier factor, if it has one.
    inverse: Lanes,
    /// Over the ways out, what lies below times `z`, and times `gap`.
    by_z: Lanes,
    by_gap: Lanes,
}

pub struct Pass<'a> {
    rows: &'a [Lanes],
    /// The Shapley values so far, by column.
    credits: Vec<Lanes>,
    frames: Vec<Frame>,
    /// By depth, and then by point.
    sums: Vec<PointSums>,
}

#[inline(always)]
fn lanes(value: impl Fn(usize) -> f64) -> Lanes {
    let mut lanes = [0.0; LANES];
    for (lane, cell) in lanes.iter_mut().enumerate() {
        *cell = value(lane);
    }
    lanes
}

impl<'a> Pass<'a> {
    pub fn new(rows: &'a [Lanes]) -> Self {
        Pass { rows, credits: vec![[0.0; LANES]; rows.len()], frames: Vec::new(), sums: Vec::new() }
    }

    pub fn into_credits(self) -> Vec<Lanes> {
        self.credits
    }

    pub fn add(&mut self, plan: &Plan, job: &Job) -> Result<()> {
        vectorised(
            #[inline(always)]
            || self.add_portably(plan, job),
        )
    }

    #[inline(always)]
    pub fn add_portably(&mut self, plan: &Plan, job: &Job) -> Result<()> {
        let sums = plan.depth * plan.points.len().min(POINTS_AT_ONCE);
        self.frames.resize_with(plan.depth.max(self.frames.len()), Frame::default);
        self.sums.resize_with(sums.max(self.sums.len()), PointSums::default);
        for points in plan.points.chunks(POINTS_AT_ONCE) {
            for (index, fork) in plan.forks.iter().enumerate() {
                job.check()?;
                self.enter(plan, fork, points);
                let next_depth = plan.forks.get(index + 1).map_or(0, |next| next.depth);
                for depth in (next_depth..=fork.depth).rev() {
                    self.leave(depth, points);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn enter(&mut self, plan: &Plan, fork: &Fork, points: &[Point]) {
        let Fork { depth, entry, .. } = *fork;
        if depth > 0 {
            let Frame { ways, earlier_o, .. } = &self.frames[depth - 1];
            let o = lanes(|lane| {
                let spread = if ways[lane] == SPREAD { entry.share } else { 0.0 };
                earlier_o[lane] * if ways[lane] == entry.way { 1.0 } else { spread }
            });
            (self.frames[depth].entry_o, self.frames[depth].entry_z) = (o, entry.z);
        }
        let (earlier_o, earlier_z) = match fork.earlier {
            Some(at) => (self.frames[at].entry_o, self.frames[at].entry_z),
            None => ([1.0; LANES], 1.0),
        };
        let ways = fork.router.ways(fork.column, self.rows, || plan.split(fork));
        let frame = &mut self.frames[depth];
        (frame.ways, frame.earlier_o, frame.earlier_z) = (ways, earlier_o, earlier_z);
        (frame.column, frame.has_earlier) = (fork.column, fork.earlier.is_some());

        let mut taken = [0.0; LANES];
        for exit in &plan.exits[fork.exits.clone()] {
            taken = lanes(|lane| if ways[lane] == exit.way { exit.value } else { taken[lane] });
        }
        let by_gap = lanes(|lane| earlier_o[lane] * taken[lane] - fork.exits_unsteered);
        let entry_gap = lanes(|lane| frame.entry_o[lane] - entry.z);
        let earlier_gap = lanes(|lane| earlier_o[lane] - earlier_z);
        let (above, own) = self.sums.split_at_mut(depth * points.len());
        let parent = &above[above.len().saturating_sub(points.len())..];
        for (index, (sums, point)) in own.iter_mut().zip(points).enumerate() {
            let mut others = match parent.get(index) {
                Some(parent) => {
                    lanes(|lane| parent.others[lane] * (entry.z + point.t * entry_gap[lane]))
                }
                None => [point.weight; LANES],
            };
            if fork.earlier.is_some() {
                let inverse =
                    lanes(|lane| 1.0 / (earlier_z + MIN_FACTOR + point.t * earlier_gap[lane]));
                others = lanes(|lane| others[lane] * inverse[lane]);
                sums.inverse = inverse;
            }
            (sums.others, sums.by_z, sums.by_gap) = (others, [fork.exits_unsteered; LANES], by_gap);
        }
    }

    #[inline(always)]
    fn leave(&mut self, depth: usize, points: &[Point]) {
        let frame = &self.frames[depth];
        let entry_z = frame.entry_z;
        let entry_gap = lanes(|lane| frame.entry_o[lane] - entry_z);
        let earlier_gap = lanes(|lane| frame.earlier_o[lane] - frame.earlier_z);
        let (above, own) = self.sums.split_at_mut(depth * points.len());
        let parent_start = above.len().saturating_sub(points.len());
        let parent = &mut above[parent_start..];
        let mut credit = self.credits[frame.column];
        for (index, (sums, point)) in own.iter().zip(points).enumerate() {
            let mut gain = sums.by_gap;
            let mut below = lanes(|lane| sums.by_z[lane] + point.t * gain[lane]);
            if frame.has_earlier {
                below = lanes(|lane| below[lane] * sums.inverse[lane]);
                gain = lanes(|lane| gain[lane] - earlier_gap[lane] * below[lane]);
            }
            credit = lanes(|lane| credit[lane] + sums.others[lane] * gain[lane]);
            if let Some(parent) = parent.get_mut(index) {
                parent.by_z = lanes(|lane| parent.by_z[lane] + entry_z * below[lane]);
                parent.by_gap = lanes(|lane| parent.by_gap[lane] + entry_gap[lane] * below[lane]);
            }
        }
        self.credits[frame.column] = credit;
    }
}
