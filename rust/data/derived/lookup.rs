//! A number that was learned for each level of a factor, or each combination of several.
//!
//! A combination that has none, as when a level is missing or unseen, takes the fallback.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use serde::Deserialize;

use super::Formula;
use crate::data::Kind;
use crate::support::random::hash;

/// Doubles hold every whole number up to this.
const MAX_KEYS: f64 = (1u64 << 53) as f64;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "LookupLists")]
pub struct LookupTable {
    /// How many each input has. A key is the number whose digits, in those bases, are the codes.
    levels: Vec<u32>,
    values: HashMap<u64, f64, BuildHasherDefault<KeyHasher>>,
    fallback: f64,
}

#[derive(Deserialize)]
struct LookupLists {
    levels: Vec<u32>,
    keys: Vec<u64>,
    values: Vec<f64>,
    fallback: f64,
}

impl TryFrom<LookupLists> for LookupTable {
    type Error = &'static str;

    fn try_from(
        LookupLists { levels, keys, values, fallback }: LookupLists,
    ) -> Result<Self, Self::Error> {
        let n_keys: f64 = levels.iter().copied().map(f64::from).product();
        let is_valid = n_keys < MAX_KEYS
            && keys.len() == values.len()
            && keys.is_sorted_by(|a, b| a < b)
            && keys.last().is_none_or(|&last| (last as f64) < n_keys)
            && values.iter().chain([&fallback]).all(|value| value.is_finite());
        let lookup =
            || LookupTable { levels, values: keys.into_iter().zip(values).collect(), fallback };
        is_valid.then(lookup).ok_or("a lookup needs a finite value for each of its rising keys")
    }
}

impl Formula for LookupTable {
    fn accepts(&self, inputs: &[Kind]) -> bool {
        inputs.iter().copied().eq(self.levels.iter().map(|&levels| Kind::Factor { levels }))
    }

    #[inline(always)]
    fn step(&self, nth: usize, key: f64, code: f64) -> f64 {
        key * f64::from(self.levels[nth]) + code
    }

    #[inline(always)]
    fn finish(&self, key: f64) -> f64 {
        let found = if key.is_nan() { None } else { self.values.get(&(key as u64)) };
        found.copied().unwrap_or(self.fallback)
    }
}

/// The standard hasher takes several times as long as the rest of a lookup.
#[derive(Default)]
struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = hash(self.0, key);
    }
}
