//! Calibrates a forest's quantiles on out-of-bag rows: see [`crate::model::forest::Calibration`].

use rand::RngExt;
use rayon::prelude::*;

use super::leaf_responses::stratified;
use super::{Settings, Target, choose_leaf_size, grow};
use crate::data::{Response, Training};
use crate::model::forest::{Calibration, Forest, LeafSamples, Member, unstretched};
use crate::split::Criterion;
use crate::support::error::Result;
use crate::support::job::Job;
use crate::support::random::stream;

const MAX_KEPT_LEVELS: usize = 2000;
/// A response beyond all those of its mixture counts as lying this near the end.
const LEAST_LEVEL: f64 = 0.002;
/// The forest that predicts the stretch. Its response is mostly noise, so it needs large leaves.
const STRETCH_TREES: usize = 96;
const MIN_STRETCH_LEAF: usize = 21;
/// Shares are summed as integers, so that the order of the members does not matter.
const SHARE_UNIT: f64 = (1u64 << 32) as f64;

/// `sample` has weights that make it stand for the table, and `left_out` lists, for each member,
/// the sample's rows that it did not draw.
pub fn calibrate(
    forest: &Forest,
    sample: &Target,
    left_out: &[Vec<u32>],
    settings: &Settings,
    job: &Job,
) -> Result<Calibration> {
    let mut levels = levels_in_mixtures(forest, sample, left_out, settings.seed, job)?;
    let stretch = learn_stretch(sample, &mut levels, settings, job)?;
    let weighted = |(row, level): (usize, Option<f64>)| Some((level?, sample.weight(row)));
    let mut levels: Vec<(f64, f64)> = levels.into_iter().enumerate().filter_map(weighted).collect();
    levels.sort_by(|a, b| a.0.total_cmp(&b.0));
    let kept = stratified(&levels, levels.len().min(MAX_KEPT_LEVELS), || 0.5);
    Ok(Calibration { levels: kept.into_iter().map(|level| level.0).collect(), stretch })
}

/// The share of each row's out-of-bag mixture that is below its response, if it has a mixture.
fn levels_in_mixtures(
    forest: &Forest,
    sample: &Target,
    left_out: &[Vec<u32>],
    seed: u64,
    job: &Job,
) -> Result<Vec<Option<f64>>> {
    let (table, response) = (&sample.training.table, sample.response());
    // For each row: the shares that are below its response, equal to it and above it, and the sum
    // of their squares.
    let none = || vec![[0u64; 4]; table.rows];
    let add_member = |mut sums: Vec<[u64; 4]>, (member, rows): (&Member, &Vec<u32>)| {
        job.check()?;
        let leaves = LeafSamples::of_responses(member, &forest.signature)?;
        for row in rows.iter().map(|&row| row as usize) {
            let (own, sums) = (response.value(row), &mut sums[row]);
            leaves.for_each(member, leaves.walk(table, row), |value, share| {
                sums[usize::from(value >= own) + usize::from(value > own)] +=
                    (share * SHARE_UNIT) as u64;
                sums[3] += (share * share * SHARE_UNIT) as u64;
            });
        }
        Ok(sums)
    };
    let add = |mut sums: Vec<[u64; 4]>, more: Vec<[u64; 4]>| {
        sums.as_flattened_mut().iter_mut().zip(more.as_flattened()).for_each(|(a, b)| *a += b);
        Result::Ok(sums)
    };
    let sums = forest.members.par_iter().zip(left_out).try_fold(none, add_member);
    let mut rng = stream(seed, u64::MAX);
    let level = |sums: [u64; 4]| {
        let [below, equal, above, squares] = sums.map(|sum| sum as f64 / SHARE_UNIT);
        // Fewer trees leave a row out than will predict it, and their coarser mixture would put it
        // beyond all their responses too often. So it counts as one of them, as far as trees lack.
        let trees = below + equal + above;
        let own = squares / trees * (1.0 - trees / forest.members.len() as f64).max(0.0);
        // A rank among equal responses is drawn by lot, or ties would pull levels to the middle.
        let level = (below + rng.random::<f64>() * (equal + own)) / (trees + own);
        (!level.is_nan()).then(|| level.min(1.0))
    };
    Ok(sums.try_reduce(none, add)?.into_iter().map(level).collect())
}

/// Grows a forest on how far each level lies from a half, in log odds, and unstretches each level
/// by that forest's out-of-bag answer.
fn learn_stretch(
    sample: &Target,
    levels: &mut [Option<f64>],
    settings: &Settings,
    job: &Job,
) -> Result<Option<Box<Forest>>> {
    let known = levels.iter().flatten().count();
    if known < 4 * MIN_STRETCH_LEAF {
        return Ok(None);
    }
    let distance =
        |level: f64| libm::log(1.0 / level.clamp(LEAST_LEVEL, 1.0 - LEAST_LEVEL) - 1.0).abs();
    let mean = levels.iter().flatten().map(|&level| distance(level)).sum::<f64>() / known as f64;
    let relative = |level: &Option<f64>| level.map_or(1.0, |own| distance(own) / mean.max(1e-9));
    let distances: Vec<f64> = levels.iter().map(relative).collect();
    let (table, weights) = (sample.training.table.clone(), sample.training.weights);
    let mut settings = Settings {
        n_trees: STRETCH_TREES,
        criterion: Criterion::SquaredError,
        max_features: table.columns.len().div_ceil(3),
        min_samples_leaf: MIN_STRETCH_LEAF,
        max_depth: None,
        sample_fraction: 1.0,
        replace: true,
        seed: !settings.seed,
        ..settings.clone()
    };
    let training = Training { table, response: Response::Numeric(&distances), weights };
    let target =
        Target { groups: sample.groups.clone(), ..Target::new(&training, None, &settings) };
    let every_row: Vec<u32> = (0..levels.len() as u32).collect();
    settings.min_samples_leaf = choose_leaf_size(&target, &every_row, &settings, job)?;
    let Forest { signature, mut members, out_of_bag, .. } = grow(&target, &settings, job)?;
    for (level, stretch) in levels.iter_mut().zip(out_of_bag.predictions) {
        *level =
            level.map(|level| if stretch.is_nan() { level } else { unstretched(level, stretch) });
    }
    members.iter_mut().for_each(|member| member.record.leaf_responses = Vec::new());
    Ok(Some(Forest::of_numbers(&signature, members).into()))
}
