//! Gives ids to the distinct values of a column, as they come.

use super::sorter::key_of;

/// A hash table so empty that a value is nearly always in the first cell tried.
pub struct Distinct {
    /// The bits of a value, and one more than its id; zero if the cell is free.
    cells: Vec<(u64, u16)>,
    /// By id, what the value sorts by.
    pub keys: Vec<u64>,
    /// By id, its cell.
    used: Vec<usize>,
    most: usize,
    /// Takes a hash to a cell.
    shift: u32,
}

impl Distinct {
    pub fn new(most: usize) -> Self {
        let cells = vec![(0, 0); (8 * most).next_power_of_two().max(2)];
        let shift = u64::BITS - cells.len().ilog2();
        Distinct { cells, keys: Vec::new(), used: Vec::new(), most, shift }
    }

    /// Forgets the values, in a time that follows their number.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.used.drain(..).for_each(|at| self.cells[at] = (0, 0));
    }

    /// Writes each value's id. `None` once there are too many.
    #[inline(never)]
    pub fn identify(&mut self, values: &[f64], ids: &mut [u16]) -> Option<()> {
        for (id, &value) in ids.iter_mut().zip(values) {
            let bits = value.to_bits();
            let hash = (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let at = (hash >> self.shift) as usize;
            *id = match self.cells[at] {
                (found, id @ 1..) if found == bits => id - 1,
                _ => self.probe(bits, at)?,
            };
        }
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn probe(&mut self, bits: u64, mut at: usize) -> Option<u16> {
        while self.cells[at].1 != 0 && self.cells[at].0 != bits {
            at = (at + 1) & (self.cells.len() - 1);
        }
        if self.cells[at].1 == 0 {
            self.keys.push(key_of(f64::from_bits(bits)));
            self.used.push(at);
            self.cells[at] = (bits, self.keys.len() as u16);
        }
        (self.keys.len() <= self.most).then(|| self.cells[at].1 - 1)
    }
}
