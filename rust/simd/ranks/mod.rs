//! A node's ranks in one column, eight at a time. Every rank is below 2³¹.

pub const LANES: usize = 8;
/// Comparing every pair of rows beats any sort up to this many chunks.
pub const MAX_COMPARED_CHUNKS: usize = 4;

pub type Chunk = [u32; LANES];

/// The lowest and the highest rank.
#[inline]
pub fn extent(chunks: &[Chunk]) -> (u32, u32) {
    dispatch!(extent(chunks))
}

/// Replaces each rank by the number of lower ones among the first `rows`, and returns the highest.
#[inline]
pub fn count_lower(chunks: &mut [Chunk], rows: usize) -> u32 {
    fn of_width<const WIDTH: usize>(chunks: &mut [Chunk], rows: usize) -> u32 {
        let chunks: &mut [Chunk; WIDTH] = chunks.try_into().expect("the chunks are few");
        dispatch!(count_lower(chunks, rows))
    }
    match chunks.len() {
        1 => of_width::<1>(chunks, rows),
        2 => of_width::<2>(chunks, rows),
        3 => of_width::<3>(chunks, rows),
        _ => of_width::<MAX_COMPARED_CHUNKS>(chunks, rows),
    }
}

mod portable {
    use super::Chunk;

    pub fn extent(chunks: &[Chunk]) -> (u32, u32) {
        let ranks = chunks.as_flattened().iter();
        ranks.fold((u32::MAX, 0), |(low, high), &rank| (low.min(rank), high.max(rank)))
    }

    pub fn count_lower<const WIDTH: usize>(chunks: &mut [Chunk; WIDTH], rows: usize) -> u32 {
        let all = *chunks;
        for rank in chunks.as_flattened_mut() {
            *rank = all.as_flattened()[..rows].iter().map(|other| u32::from(other < rank)).sum();
        }
        extent(chunks).1
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_agrees_with_a_sort() {
        for rows in 1..=MAX_COMPARED_CHUNKS * LANES {
            let rank = |row: usize| (row % rows * 7919 % 23 * 93_000_000 + 5) as u32;
            let chunk = |at: usize| std::array::from_fn(|lane| rank(at * LANES + lane));
            let mut chunks: Vec<Chunk> = (0..rows.div_ceil(LANES)).map(chunk).collect();
            let mut sorted: Vec<u32> = (0..rows).map(rank).collect();
            sorted.sort();
            assert_eq!(extent(&chunks), (sorted[0], sorted[rows - 1]));
            assert_eq!(portable::extent(&chunks), extent(&chunks));

            let lower = |own: u32| sorted.partition_point(|&other| other < own) as u32;
            let expected: Vec<Chunk> = chunks.iter().map(|chunk| chunk.map(lower)).collect();
            if let &[first, second] = &chunks[..] {
                let mut pair = [first, second];
                assert_eq!(portable::count_lower(&mut pair, rows), lower(sorted[rows - 1]));
                assert_eq!(pair[..], expected);
            }
            assert_eq!(count_lower(&mut chunks, rows), lower(sorted[rows - 1]));
            assert_eq!(chunks, expected);
        }
    }
}
