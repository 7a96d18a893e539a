//! Which rows are in which node of the growing tree.

use std::ops::Range;

use crate::data::bins::Codes;

/// A node's rows lie side by side, and stay so when it is split.
#[derive(Default)]
pub struct Partition {
    rows: Vec<u32>,
    nodes: Vec<Range<usize>>,
    spare: Vec<u32>,
}

impl Partition {
    pub fn init_root(&mut self, rows: impl Iterator<Item = u32>) {
        self.rows.clear();
        self.rows.extend(rows);
        self.spare.resize(self.rows.len(), 0);
        self.nodes.clear();
        self.nodes.push(0..self.rows.len());
    }

    pub fn rows(&self, node: usize) -> &[u32] {
        &self.rows[self.nodes[node].clone()]
    }

    pub fn split(&mut self, node: usize, first_child: usize, column: &Codes, goes_right: &[bool]) {
        let Range { start, end } = self.nodes[node];
        let (rows, spare) = (&mut self.rows[start..end], &mut self.spare[..end - start]);
        let lefts = match column {
            Codes::Bytes(codes) => {
                let mut table = [false; 256];
                table[..goes_right.len()].copy_from_slice(goes_right);
                divide(rows, spare, |row| table[usize::from(codes[row])])
            }
            Codes::Wide(codes) => divide(rows, spare, |row| goes_right[usize::from(codes[row])]),
        };
        self.nodes.resize(self.nodes.len().max(first_child + 2), 0..0);
        self.nodes[first_child] = start..start + lefts;
        self.nodes[first_child + 1] = start + lefts..end;
    }
}

/// A stable partition without branches. Returns how many rows go left.
fn divide(rows: &mut [u32], spare: &mut [u32], goes_right: impl Fn(usize) -> bool) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has both.
        let (done, rights) = unsafe { avx2::divide_eights(rows, spare, &goes_right) };
        return divide_rest(rows, spare, done, rights, goes_right);
    }
    divide_rest(rows, spare, 0, 0, goes_right)
}

/// Goes on from `done` rows, of which `rights` are in `spare` and the others start `rows`.
fn divide_rest(
    rows: &mut [u32],
    spare: &mut [u32],
    done: usize,
    mut rights: usize,
    goes_right: impl Fn(usize) -> bool,
) -> usize {
    for index in done..rows.len() {
        let row = rows[index];
        rows[index - rights] = row;
        spare[rights] = row;
        rights += usize::from(goes_right(row as usize));
    }
    let lefts = rows.len() - rights;
    rows[lefts..].copy_from_slice(&spare[..rights]);
    lefts
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{__m256i, _mm256_permutevar8x32_epi32};
    use std::mem::transmute;

    /// For each byte, the positions of its set bits.
    static SET_BITS: [[u32; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut cell = 0;
        while cell < 256 * 8 {
            let (byte, bit) = (cell / 8, cell % 8);
            if byte >> bit & 1 == 1 {
                table[byte][(byte & ((1 << bit) - 1) as usize).count_ones() as usize] = bit as u32;
            }
            cell += 1;
        }
        table
    };
    /// The sides of this many eights are found before any moves, so that no load waits to learn
    /// where a store goes.
    const EIGHTS_AT_ONCE: usize = 64;

    /// Divides whole eights of rows. Returns how many rows that is, and how many went right.
    #[target_feature(enable = "avx2,popcnt")]
    pub fn divide_eights(
        rows: &mut [u32],
        spare: &mut [u32],
        goes_right: impl Fn(usize) -> bool,
    ) -> (usize, usize) {
        let pick = |eight: [u32; 8], mask: u8| {
            // SAFETY: a vector is eight plain integers.
            unsafe {
                let [eight, order] =
                    transmute::<[[u32; 8]; 2], [__m256i; 2]>([eight, SET_BITS[usize::from(mask)]]);
                transmute::<__m256i, [u32; 8]>(_mm256_permutevar8x32_epi32(eight, order))
            }
        };
        let (mut done, mut rights, mut masks) = (0, 0, [0u8; EIGHTS_AT_ONCE]);
        while rows.len() - done >= 8 {
            let eights = rows[done..].as_chunks::<8>().0;
            let masks = &mut masks[..eights.len().min(EIGHTS_AT_ONCE)];
            for (mask, eight) in masks.iter_mut().zip(eights) {
                *mask = eight
                    .iter()
                    .rev()
                    .fold(0, |mask, &row| 2 * mask + u8::from(goes_right(row as usize)));
            }
            for &mask in &*masks {
                let eight = *rows[done..].first_chunk().expect("a mask has eight rows");
                rows[done - rights..][..8].copy_from_slice(&pick(eight, !mask));
                spare[rights..][..8].copy_from_slice(&pick(eight, mask));
                done += 8;
                rights += mask.count_ones() as usize;
            }
        }
        (done, rights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kernels_partition_stably() {
        for (count, modulus) in [(0, 2), (7, 2), (8, 1), (1000, 3), (1031, 50), (520, 9999)] {
            let goes_right = |row: usize| (row * row / 7).is_multiple_of(modulus);
            let rows: Vec<u32> = (0..count).map(|row| row * 37 % 1999).collect();
            let (right, left): (Vec<u32>, Vec<u32>) =
                rows.iter().partition(|&&row| goes_right(row as usize));
            let (mut fast, mut plain, mut spare) = (rows.clone(), rows.clone(), rows);
            assert_eq!(divide(&mut fast, &mut spare, goes_right), left.len());
            assert_eq!(divide_rest(&mut plain, &mut spare, 0, 0, goes_right), left.len());
            assert!(fast == plain && fast == [left, right].concat());
        }
    }
}
