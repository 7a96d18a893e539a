//! Columns that are worked out from the user's own, as a step before the trees.
//!
//! The trees know them by the positions after the user's columns. None is ever stored: a block of
//! rows is worked out when it is read. Every kind uses only arithmetic that IEEE 754 rounds exactly,
//! in a fixed order, so that SQL and ONNX can give the same bits.

mod arithmetic;
mod calendar;
mod linear;
mod lookup;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;

use super::{Column, Kind, Numbers, Table};
use crate::simd::vectorised;
use crate::support::error::{Result, require};
use arithmetic::Arithmetic;
pub use calendar::Calendar;
use linear::Linear;
use lookup::LookupTable;

/// A kind of derived column. It takes a row's inputs one at a time, into a total that starts at
/// zero, so that one definition serves a single row and a vectorised block.
trait Formula {
    /// Whether it is defined for inputs of these kinds.
    fn accepts(&self, inputs: &[Kind]) -> bool;

    /// The total after the `nth` input, which is NaN if it is missing.
    fn step(&self, nth: usize, total: f64, input: f64) -> f64;

    #[inline(always)]
    fn finish(&self, total: f64) -> f64 {
        total
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum AnyFormula {
    Arithmetic(Arithmetic),
    Linear(Linear),
    Lookup(LookupTable),
    Calendar(Calendar),
}

/// Evaluates `$body` with `$formula` as its own type, so that the loops in it are compiled for each.
macro_rules! with_formula {
    ($derived:expr, $formula:ident => $body:expr) => {
        match &$derived.formula {
            AnyFormula::Arithmetic($formula) => $body,
            AnyFormula::Linear($formula) => $body,
            AnyFormula::Lookup($formula) => $body,
            AnyFormula::Calendar($formula) => $body,
        }
    };
}

/// Whether a number may enter a sum, a product or a ratio. With these nothing overflows or
/// underflows, at which PostgreSQL would raise an error. Any other counts as missing.
#[inline(always)]
fn is_operand(value: f64) -> bool {
    (1e-150..=1e150).contains(&value.abs()) | (value == 0.0)
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Derived {
    /// Positions among the user's columns.
    pub inputs: Vec<usize>,
    /// Each input's part of the credit for this column. They add up to one.
    pub shares: Vec<f64>,
    /// A typical value of each input, against which its effect is measured. Factors have none.
    #[serde(default)]
    pub typical: Vec<f64>,
    formula: AnyFormula,
}

impl Derived {
    /// From a function that gives the `nth` input.
    pub fn value(&self, input: impl Fn(usize) -> f64) -> f64 {
        with_formula!(self, formula => {
            let step = |total, nth| formula.step(nth, total, input(nth));
            formula.finish((0..self.inputs.len()).fold(0.0, step))
        })
    }

    fn validate(&self, given: &[Kind]) -> Result<()> {
        let kinds: Option<Vec<Kind>> =
            self.inputs.iter().map(|&at| given.get(at).copied()).collect();
        let is_defined =
            kinds.is_some_and(|kinds| with_formula!(self, each => each.accepts(&kinds)));
        require(is_defined, "a derived column does not fit its inputs")?;
        let is_shared = self.shares.len() == self.inputs.len()
            && self.shares.iter().all(|&share| share >= 0.0)
            && (self.shares.iter().sum::<f64>() - 1.0).abs() < 1e-12
            && [0, self.inputs.len()].contains(&self.typical.len());
        require(is_shared, "a derived column's credit is not shared among its inputs")
    }
}

/// A derived column of one table.
#[derive(Clone, Copy)]
pub struct DerivedColumn<'a> {
    derived: &'a Derived,
    given: &'a [Column<'a>],
}

impl DerivedColumn<'_> {
    #[inline(never)]
    pub fn get(&self, row: usize) -> f64 {
        self.derived.value(|nth| self.given[self.derived.inputs[nth]].value(row))
    }

    /// Fills `out` with the rows from `first` on.
    #[inline(never)]
    pub fn copy(&self, first: usize, out: &mut [f64]) {
        const BLOCK_ROWS: usize = 256;
        let mut buffer = [0.0; BLOCK_ROWS];
        for (start, totals) in (first..).step_by(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS)) {
            totals.fill(0.0);
            for (nth, &column) in self.derived.inputs.iter().enumerate() {
                let inputs = read(&self.given[column], start..start + totals.len(), &mut buffer);
                with_formula!(self.derived, formula => vectorised(
                    #[inline(always)]
                    || for (total, &input) in totals.iter_mut().zip(inputs) {
                        *total = formula.step(nth, *total, input);
                    },
                ));
            }
            with_formula!(self.derived, formula => {
                totals.iter_mut().for_each(|total| *total = formula.finish(*total));
            });
        }
    }
}

fn read<'b>(column: &Column<'b>, rows: Range<usize>, buffer: &'b mut [f64]) -> &'b [f64] {
    match column {
        Column::Numeric(values) => values.block(rows, buffer),
        Column::Factor { .. } => {
            let buffer = &mut buffer[..rows.len()];
            buffer.iter_mut().zip(rows).for_each(|(cell, row)| *cell = column.value(row));
            buffer
        }
    }
}

/// All the derived columns of a model. Most models have none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Derivation(Arc<[Derived]>);

impl Derivation {
    /// Checks all that working them out from columns of the `given` kinds relies on.
    pub fn new(columns: Vec<Derived>, given: &[Kind]) -> Result<Self> {
        columns.iter().try_for_each(|column| column.validate(given))?;
        Ok(Derivation(columns.into()))
    }

    pub fn columns(&self) -> &[Derived] {
        &self.0
    }

    /// The user's table, with the derived columns after its own.
    pub fn extend<'a>(&'a self, table: &'a Table<'a>) -> Cow<'a, Table<'a>> {
        if self.0.is_empty() {
            return Cow::Borrowed(table);
        }
        let given = &table.columns[..];
        let column = |derived| Column::Numeric(Numbers::Derived(DerivedColumn { derived, given }));
        let columns = given.iter().copied().chain(self.0.iter().map(column)).collect();
        Cow::Owned(Table { columns, rows: table.rows })
    }

    /// Appends the derived values to one row of the user's numbers and level codes.
    pub fn extend_row(&self, row: &mut Vec<f64>) {
        for derived in self.columns() {
            row.push(derived.value(|nth| row[derived.inputs[nth]]));
        }
    }

    /// The user's columns, of which there are `n_given`, that reading some `columns` reads.
    pub fn inputs_of<'a>(&self, columns: &'a [usize], n_given: usize) -> Cow<'a, [usize]> {
        if self.0.is_empty() {
            return Cow::Borrowed(columns);
        }
        let inputs = |column: &'a usize| match column.checked_sub(n_given) {
            None => std::slice::from_ref(column),
            Some(nth) => &self.0[nth].inputs,
        };
        columns.iter().flat_map(inputs).copied().collect()
    }

    /// Hands the gain of each derived column, at the end of `gains`, on to its inputs.
    pub fn share_gains(&self, gains: &mut Vec<f64>) {
        let of_derived = gains.split_off(gains.len() - self.0.len());
        for (derived, gain) in self.0.iter().zip(of_derived) {
            for (&input, share) in derived.inputs.iter().zip(&derived.shares) {
                gains[input] += share * gain;
            }
        }
    }
}
