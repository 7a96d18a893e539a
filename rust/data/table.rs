//! Borrowed views of the caller's columns.

use rayon::prelude::*;

use super::{Derivation, Numbers};

/// What a model must know of a column. Dates and ordered factors are numeric here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Numeric,
    Factor { levels: u32 },
}

#[derive(Clone, Copy)]
pub enum Column<'a> {
    Numeric(Numbers<'a>),
    /// Codes below `levels`; a negative code is a missing value or a level the model never saw.
    Factor {
        codes: &'a [i32],
        levels: u32,
    },
}

impl Column<'_> {
    pub fn kind(&self) -> Kind {
        match *self {
            Column::Numeric(_) => Kind::Numeric,
            Column::Factor { levels, .. } => Kind::Factor { levels },
        }
    }

    pub fn count_missing(&self, rows: usize) -> usize {
        match self {
            Column::Numeric(values) => {
                let mut count = 0;
                values.for_each_nonzero(rows, |_, value| count += usize::from(value.is_nan()));
                count
            }
            Column::Factor { codes, .. } => codes.iter().filter(|&&code| code < 0).count(),
        }
    }

    /// The number or the level code in `row`, or NaN.
    #[inline]
    pub fn value(&self, row: usize) -> f64 {
        match self {
            Column::Numeric(values) => values.get(row),
            Column::Factor { codes, .. } if codes[row] < 0 => f64::NAN,
            Column::Factor { codes, .. } => f64::from(codes[row]),
        }
    }
}

#[derive(Clone)]
pub struct Table<'a> {
    pub columns: Vec<Column<'a>>,
    pub rows: usize,
}

impl Table<'_> {
    pub fn kinds(&self) -> Vec<Kind> {
        self.columns.iter().map(Column::kind).collect()
    }

    /// How many values each row misses.
    pub fn count_missing(&self) -> Vec<u32> {
        // In blocks, so that a row-major matrix is read from memory once.
        const BLOCK_ROWS: usize = 2048;
        let mut counts = vec![0; self.rows];
        let mut dense = Vec::new();
        for column in &self.columns {
            match column {
                Column::Numeric(Numbers::Sparse(sparse)) => {
                    let entries = sparse.within(0..self.rows);
                    entries.for_each(|(row, value)| counts[row] += u32::from(value.is_nan()));
                }
                Column::Numeric(Numbers::Integers(_)) => {}
                _ => dense.push(column),
            }
        }
        counts.par_chunks_mut(BLOCK_ROWS).enumerate().for_each(|(block, counts)| {
            let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + counts.len();
            for column in &dense {
                match column {
                    Column::Numeric(values) => {
                        values.for_each_block(rows.clone(), |start, values| {
                            let pairs = counts[start - rows.start..].iter_mut().zip(values);
                            pairs.for_each(|(count, value)| *count += u32::from(value.is_nan()));
                        })
                    }
                    Column::Factor { codes, .. } => {
                        let pairs = counts.iter_mut().zip(&codes[rows.clone()]);
                        pairs.for_each(|(count, &code)| *count += u32::from(code < 0));
                    }
                }
            }
        });
        counts
    }

    /// One row, as the function from column to value that the tree walkers take.
    #[inline]
    pub fn row(&self, row: usize) -> impl Fn(usize) -> f64 + Copy + '_ {
        move |column| self.columns[column].value(row)
    }
}

/// The kinds of response, each with its rows' values.
#[derive(Clone, Copy)]
pub enum Response<'a> {
    /// Finite values.
    Numeric(&'a [f64]),
    /// Answered with a rate for one unit of exposure.
    Counts { counts: &'a [f64], exposure: &'a [f64] },
    /// Times of 0 or more, which end in an event or are censored. Answered with a risk.
    Survival { times: &'a [f64], events: &'a [bool] },
    /// Labels from 0 to `count - 1`.
    Classes { labels: &'a [i32], count: usize },
}

/// What a model answers with, which is all that it knows of its response. Rates and risks are numbers.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ResponseKind {
    Numeric,
    /// With their number.
    Classes(usize),
}

impl ResponseKind {
    /// The numbers that describe an answer in full: a value, or a probability for each class.
    pub fn width(self) -> usize {
        match self {
            ResponseKind::Numeric => 1,
            ResponseKind::Classes(count) => count,
        }
    }

    pub fn has_classes(self) -> bool {
        matches!(self, ResponseKind::Classes(_))
    }
}

impl<'a> Response<'a> {
    pub fn events(&self) -> Option<&'a [bool]> {
        if let Response::Survival { events, .. } = *self { Some(events) } else { None }
    }

    pub fn kind(&self) -> ResponseKind {
        match *self {
            Response::Classes { count, .. } => ResponseKind::Classes(count),
            _ => ResponseKind::Numeric,
        }
    }

    /// The number, count, time or class index in `row`.
    #[inline]
    pub fn value(&self, row: usize) -> f64 {
        match self {
            Response::Numeric(values)
            | Response::Counts { counts: values, .. }
            | Response::Survival { times: values, .. } => values[row],
            Response::Classes { labels, .. } => f64::from(labels[row]),
        }
    }

    /// All of a row's response but its exposure as one number: a censored time has a minus sign.
    #[inline]
    pub fn target(&self, row: usize) -> f64 {
        match self {
            Response::Survival { times, events } => {
                times[row].copysign(if events[row] { 1.0 } else { -1.0 })
            }
            _ => self.value(row),
        }
    }

    #[inline]
    pub fn exposure(&self, row: usize) -> f64 {
        if let Response::Counts { exposure, .. } = self { exposure[row] } else { 1.0 }
    }

    /// The squared error of an answer, or one for a wrong class.
    #[inline]
    pub fn loss(&self, row: usize, answer: f64) -> f64 {
        match self {
            Response::Classes { .. } => f64::from(self.value(row) != answer),
            _ => (self.value(row) - answer * self.exposure(row)).powi(2),
        }
    }
}

/// Rows to learn from: at least one, each with a response and a positive, finite weight.
#[derive(Clone)]
pub struct Training<'a> {
    pub table: Table<'a>,
    pub response: Response<'a>,
    pub weights: Option<&'a [f64]>,
}

impl Training<'_> {
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub fn signature(&self) -> Signature {
        Signature::new(self.table.kinds(), self.response.kind())
    }
}

/// The columns that a model reads, and what it answers with.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// Of the user's columns, and then of the derived ones.
    pub kinds: Vec<Kind>,
    pub response: ResponseKind,
    pub derivation: Derivation,
}

impl Signature {
    /// With no derived columns.
    pub fn new(kinds: Vec<Kind>, response: ResponseKind) -> Self {
        Signature { kinds, response, derivation: Derivation::default() }
    }

    /// The kinds of the user's own columns.
    pub fn given(&self) -> &[Kind] {
        &self.kinds[..self.kinds.len() - self.derivation.columns().len()]
    }

    /// That of a tree on the same columns which adds to a score.
    pub fn of_score(&self) -> Signature {
        Signature { response: ResponseKind::Numeric, ..self.clone() }
    }
}

/// Whether enough of a column's rows miss it for an ensemble to learn where such rows belong. A
/// side chosen by a handful would decide the answer for all who miss it later.
pub fn can_learn_missing(missing: u64, rows: u64) -> bool {
    const ENOUGH_ROWS: u64 = 10;
    missing >= ENOUGH_ROWS || missing * ENOUGH_ROWS >= rows
}

/// An integer that sorts as the number does. The two zeros share one, and a round number of
/// either sign keeps its trailing zero bits.
#[inline]
pub fn order_key(value: f64) -> u64 {
    let bits = value.to_bits();
    // All ones for a negative number. Without a branch, so that loops over it vectorise.
    let sign = (bits as i64 >> 63) as u64;
    ((bits | 1 << 63) ^ sign).wrapping_sub(sign)
}

/// The number that has this [`order_key`].
pub fn from_order_key(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !(key - 1) })
}
