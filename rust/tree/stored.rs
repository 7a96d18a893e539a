//! Splits to and from their frozen layout.

use std::borrow::Cow;

use super::{Missing, Split, Surrogate, Test};
use crate::layout::v1;

impl<'a> From<&'a Test> for v1::Test<'a> {
    fn from(test: &'a Test) -> Self {
        match *test {
            Test::Below { threshold, digits, flipped } => {
                Self::Below { threshold, digits, flipped }
            }
            Test::AtMost { threshold } => Self::AtMost { threshold },
            Test::Present => Self::Present,
            Test::Levels(ref sides) => Self::Levels(sides.each_ref().map(Cow::from)),
            Test::EachLevel { levels } => Self::EachLevel { levels },
        }
    }
}

impl From<v1::Test<'_>> for Test {
    fn from(test: v1::Test) -> Self {
        match test {
            v1::Test::Below { threshold, digits, flipped } => {
                Self::Below { threshold, digits, flipped }
            }
            v1::Test::AtMost { threshold } => Self::AtMost { threshold },
            v1::Test::Present => Self::Present,
            v1::Test::Levels(sides) => Self::Levels(Box::new(sides.map(Cow::into_owned))),
            v1::Test::EachLevel { levels } => Self::EachLevel { levels },
        }
    }
}

impl From<Missing> for v1::Missing {
    fn from(missing: Missing) -> Self {
        match missing {
            Missing::Left => Self::Left,
            Missing::Right => Self::Right,
            Missing::Stop => Self::Stop,
            Missing::Spread => Self::Spread,
        }
    }
}

impl From<v1::Missing> for Missing {
    fn from(missing: v1::Missing) -> Self {
        match missing {
            v1::Missing::Left => Self::Left,
            v1::Missing::Right => Self::Right,
            v1::Missing::Stop => Self::Stop,
            v1::Missing::Spread => Self::Spread,
        }
    }
}

impl<'a> From<&'a Split> for v1::Split<'a> {
    fn from(split: &'a Split) -> Self {
        let surrogate = |&Surrogate { column, ref test, agreement, adjusted }| v1::Surrogate {
            column,
            test: test.into(),
            agreement,
            adjusted,
        };
        Self {
            column: split.column,
            test: (&split.test).into(),
            surrogates: split.surrogates.iter().map(surrogate).collect(),
            missing: split.missing.into(),
            gain: split.gain,
        }
    }
}

impl From<v1::Split<'_>> for Split {
    fn from(split: v1::Split) -> Self {
        let surrogate = |v1::Surrogate { column, test, agreement, adjusted }| Surrogate {
            column,
            test: test.into(),
            agreement,
            adjusted,
        };
        Self {
            column: split.column,
            test: split.test.into(),
            surrogates: split.surrogates.into_iter().map(surrogate).collect(),
            missing: split.missing.into(),
            gain: split.gain,
        }
    }
}
