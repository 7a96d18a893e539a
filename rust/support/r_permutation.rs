//! The permutation that R's `sample` draws after `set.seed`, so that a course's partition repeats.

use rand_mt::Mt;

use crate::support::error::Result;
use crate::support::job::Job;

/// Each row's ticket, from 0 to `rows - 1`.
pub fn draw(rows: u32, seed: u32, job: &Job) -> Result<Vec<u32>> {
    let mut twister = seeded(seed);
    let mut pool: Vec<u32> = (0..rows).collect();
    let draw_one = |_| {
        job.check()?;
        Ok(pool.swap_remove(below(pool.len() as u32, &mut twister) as usize))
    };
    (0..rows).map(draw_one).collect()
}

fn seeded(seed: u32) -> Mt {
    let step = |state: &u32| Some(state.wrapping_mul(69069).wrapping_add(1));
    let mut states = std::iter::successors(Some(seed), step).skip(52);
    // `Mt` takes a state only as the 624 outputs that it would have given.
    Mt::from(std::array::from_fn::<_, 624, _>(|_| {
        temper(states.next().expect("an endless sequence"))
    }))
}

fn temper(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c_5680;
    word ^= word << 15 & 0xefc6_0000;
    word ^ word >> 18
}

/// Rejection sampling, sixteen bits at a time.
fn below(bound: u32, twister: &mut Mt) -> u32 {
    let bits = u32::BITS - (bound - 1).leading_zeros();
    loop {
        let joined = (0..=bits / 16)
            .fold(0u64, |so_far, _| so_far << 16 | u64::from(twister.next_u32() >> 16));
        let value = joined % (1 << bits);
        if value < u64::from(bound) {
            return value as u32;
        }
    }
}
