//! A column with few distinct values, as each row's rank among them.

use super::{Column, Common, Packing, SortedList, Sorter};

/// Ranks stay below this, so that a bucket for each fits the cache.
pub const MAX_RANKS: usize = 4096;

pub struct Ranks {
    pub of_row: Vec<u16>,
    /// The number or the level code of each rank, rising. NaN, if there is one, is last.
    pub values: Vec<f64>,
}

impl Ranks {
    /// `None` if there are too many values. `rows` are all of the column's.
    pub fn new(column: &Column, rows: &[u32], sorter: &mut Sorter) -> Option<Self> {
        // The first rows usually show that there are too many, which spares sorting the rest.
        if rows.len() > 4 * MAX_RANKS {
            Self::of_first(column, &rows[..2 * MAX_RANKS], sorter)?;
        }
        Self::of_first(column, rows, sorter)
    }

    fn of_first(column: &Column, rows: &[u32], sorter: &mut Sorter) -> Option<Self> {
        let (packing, mut entries) = (Packing::for_rows(rows.len()), vec![0; rows.len()]);
        let exact_tags = sorter.sort(column, rows, packing, &mut entries);
        let list = SortedList {
            entries: &entries,
            packing,
            exact_tags,
            column,
            rows,
            common: Common::default(),
        };
        let (mut of_row, mut values) = (vec![0; rows.len()], Vec::new());
        // In a whole list, neighbours that differ have different tags even if tags wrap.
        for tied in entries.chunk_by(|&a, &b| packing.common_tag(&[a, b]).is_some()) {
            if values.len() == MAX_RANKS {
                return None;
            }
            tied.iter().for_each(|&entry| of_row[packing.position(entry)] = values.len() as u16);
            values.push(list.value(tied[0]));
        }
        Some(Ranks { of_row, values })
    }
}
