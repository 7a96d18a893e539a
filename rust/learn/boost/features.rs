//! The columns that a node may split on: interaction constraints, and then a random draw.

use super::Settings;
use crate::support::random::stream;

/// The lists of [`Settings::interactions`] that hold every column on the path to a node.
#[derive(Clone)]
pub struct OpenLists(Vec<usize>);

impl OpenLists {
    pub fn at_root(settings: &Settings) -> Self {
        OpenLists((0..settings.interactions.len()).collect())
    }

    /// Those of the children of a split on `column`.
    pub fn below(&self, column: usize, settings: &Settings) -> Self {
        let holds = |list: &usize| settings.interactions[*list].contains(&column);
        OpenLists(self.0.iter().copied().filter(holds).collect())
    }

    /// Whether the node may use each of `width` columns; empty if it may use all. It draws the same
    /// fraction of its allowed columns as `max_features` is of the table's.
    pub fn columns(&self, settings: &Settings, width: usize, key: u64) -> Vec<bool> {
        if settings.interactions.is_empty() {
            return match settings.max_features < width {
                true => draw(width, settings.max_features, key),
                false => Vec::new(),
            };
        }
        let mut columns = vec![false; width];
        let listed = self.0.iter().flat_map(|&list| &settings.interactions[list]);
        listed.for_each(|&column| columns[column] = true);
        let allowed: Vec<&mut bool> =
            columns.iter_mut().filter(|is_allowed| **is_allowed).collect();
        let count = (allowed.len() * settings.max_features.min(width)).div_ceil(width);
        let drawn = draw(allowed.len(), count, key);
        allowed.into_iter().zip(drawn).for_each(|(column, is_drawn)| *column = is_drawn);
        columns
    }
}

fn draw(width: usize, count: usize, key: u64) -> Vec<bool> {
    let mut is_drawn = vec![false; width];
    let chosen = rand::seq::index::sample(&mut stream(key, 0), width, count);
    chosen.into_iter().for_each(|column| is_drawn[column] = true);
    is_drawn
}
