//! Boosters.

use super::tree::{read_tree, write_tree};
use super::{Reader, Saved, Version, Writer};
use crate::data::{ResponseKind, Signature};
use crate::layout::{v1, v2};
use crate::model::Link;
use crate::model::boosting::{Booster, Curves, Ensemble};
use crate::support::error::Result;

impl Saved for Booster {
    fn write(&self, writer: &mut Writer) -> Result<()> {
        let Ensemble { link, base, trees } = &self.ensemble;
        writer.put(match link {
            Link::Identity => v2::Link::Identity,
            Link::Log => v2::Link::Log,
            Link::Logit => v2::Link::Logit,
            Link::Softmax => v2::Link::Softmax,
            Link::Probit => v2::Link::Probit,
        })?;
        writer.put(base)?;
        writer.put_list(trees, write_tree)?;
        writer.put(self.curves.as_ref().map(|curves| v1::Curves {
            train: (&curves.train).into(),
            validation: (&curves.validation).into(),
            best_rounds: curves.best_rounds,
        }))
    }

    fn read(reader: &mut Reader, signature: Signature) -> Result<Self> {
        let link = match reader.version {
            Version::One => match reader.take()? {
                v1::Loss::Squared | v1::Loss::Absolute | v1::Loss::Quantile(_) => Link::Identity,
                v1::Loss::Poisson => Link::Log,
                v1::Loss::Logistic => Link::Logit,
                v1::Loss::Multinomial => Link::Softmax,
            },
            Version::Two | Version::Three => match reader.take()? {
                v2::Link::Identity => Link::Identity,
                v2::Link::Log => Link::Log,
                v2::Link::Logit => Link::Logit,
                v2::Link::Softmax => Link::Softmax,
                v2::Link::Probit => Link::Probit,
            },
        };
        let base = reader.take()?;
        let trees = reader.take_list(|reader| read_tree(reader, ResponseKind::Numeric))?;
        let curves: Option<v1::Curves> = match reader.version {
            Version::One => Some(reader.take()?),
            Version::Two | Version::Three => reader.take()?,
        };
        let curves = curves.map(|curves| Curves {
            train: curves.train.into(),
            validation: curves.validation.into(),
            best_rounds: curves.best_rounds,
        });
        let booster = Booster::new(Ensemble { link, base, trees }, curves, signature);
        booster.validate()?;
        Ok(booster)
    }
}
