//! Checks a loaded tree for everything that the walkers and compiled predictors rely on.

use super::{Missing, Node, Split, Stats, Test, Tree};
use crate::data::{Kind, ResponseKind, Signature};
use crate::support::error::{Result, require};

/// Far above any sum of accepted weights, and far below where sums of these would overflow.
const MAX_WEIGHT: f64 = 1e100;

impl Tree {
    pub fn validate(&self, signature: &Signature) -> Result<()> {
        require(!self.nodes.is_empty(), "a tree has no nodes")?;
        let mut has_parent = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            require(has_parent[index] == (index > 0), "a node has no parent")?;
            validate_answer(node, signature.response)?;
            let is_alike = node.counts().is_some() == self.nodes[0].counts().is_some();
            require(is_alike, "only some nodes hold counts")?;
            let Some(split) = &node.split else { continue };
            validate_split(split, signature)?;
            let spreads = self.spreads_at(index);
            require(spreads == self.spreads_at(0), "only some splits spread missing values")?;
            let is_divisible = node.weight > 0.0 && split.surrogates.is_empty();
            require(is_divisible || !spreads, "a split cannot spread missing values")?;
            let children = node.children();
            let in_range = children.start > index && children.end <= self.nodes.len();
            require(in_range, "a child is out of range")?;
            for child in children {
                require(!has_parent[child], "a node has two parents")?;
                has_parent[child] = true;
            }
        }
        Ok(())
    }
}

fn validate_answer(node: &Node, response: ResponseKind) -> Result<()> {
    let is_weight = |weight: f64| (0.0..=MAX_WEIGHT).contains(&weight);
    require(is_weight(node.weight), "a weight is not valid")?;
    let is_valid = match (&node.stats, response) {
        (&Stats::Numeric { squared_error }, ResponseKind::Numeric) => {
            node.value.is_finite() && squared_error.is_finite() && squared_error >= 0.0
        }
        (Stats::Counts(counts), ResponseKind::Numeric) => {
            let figures = [node.value, counts.events, counts.exposure, counts.deviance];
            figures.iter().all(|figure| (0.0..f64::INFINITY).contains(figure))
        }
        (Stats::Classes(weights), ResponseKind::Classes(classes)) => {
            let is_part = |&(class, weight): &(u32, f64)| {
                (class as usize) < classes && is_weight(weight) && weight > 0.0 && node.weight > 0.0
            };
            node.value.fract() == 0.0
                && (0.0..classes as f64).contains(&node.value)
                && weights.is_sorted_by(|a, b| a.0 < b.0)
                && weights.iter().all(is_part)
        }
        _ => false,
    };
    require(is_valid, "an answer is not valid")
}

fn validate_split(split: &Split, signature: &Signature) -> Result<()> {
    validate_test(split.column, &split.test, signature)?;
    for surrogate in &split.surrogates {
        validate_test(surrogate.column, &surrogate.test, signature)?;
        let binary = surrogate.test.branches() == 2 && split.test.branches() == 2;
        require(binary, "a multiway split has a surrogate")?;
    }
    let fits = match split.missing {
        Missing::Left | Missing::Right => split.test.branches() == 2,
        Missing::Stop => true,
        Missing::Spread => signature.response.has_classes(),
    };
    require(fits, "a rule for missing values does not fit its split")
}

fn validate_test(column: u32, test: &Test, signature: &Signature) -> Result<()> {
    let fits = match (test, signature.kinds.get(column as usize)) {
        (Test::Below { threshold, digits, .. }, Some(Kind::Numeric)) => {
            *threshold > f64::NEG_INFINITY && *digits <= 17
        }
        (Test::AtMost { threshold }, Some(Kind::Numeric)) => !threshold.is_nan(),
        (Test::Present, Some(Kind::Numeric)) => true,
        (Test::Levels(sides), Some(Kind::Factor { levels })) => {
            let is_set = |side: &Vec<u32>| {
                side.is_sorted_by(|a, b| a < b) && side.last().is_none_or(|last| last < levels)
            };
            let disjoint = sides[0].iter().all(|level| sides[1].binary_search(level).is_err());
            sides.iter().all(is_set) && disjoint
        }
        (Test::EachLevel { levels: branches }, Some(Kind::Factor { levels })) => {
            branches == levels && *levels > 0
        }
        _ => false,
    };
    require(fits, "a split does not fit its column")
}
