//! BART's draws.

use super::{Reader, Saved, Writer};
use crate::data::Signature;
use crate::layout::v1;
use crate::model::bart::{
    ChainDraws, Coding, History, MoveCounts, Moved, Posterior, Relabel, Scale, Scheme,
};
use crate::simd::BinSet;
use crate::support::error::Result;

impl Saved for Posterior {
    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.put_list(&self.codings, |writer, coding| {
            let scheme = match &coding.scheme {
                Scheme::Cuts(cuts) => v1::Scheme::Cuts(cuts.into()),
                Scheme::Levels(bins) => v1::Scheme::Levels(bins.into()),
            };
            writer.put(v1::Coding { predictor: coding.predictor, scheme })
        })?;
        writer.put((self.scale.offset, self.scale.unit))?;
        writer.put_list(&self.chains, |writer, chain| {
            let MoveCounts { proposed, accepted } = chain.move_counts;
            let trees = chain.trees.iter().map(stored).collect();
            writer.put(v1::Chain { trees, trace: (&chain.trace).into(), proposed, accepted })
        })
    }

    fn read(reader: &mut Reader, signature: Signature) -> Result<Self> {
        let codings = reader.take_list(|reader| {
            let v1::Coding { predictor, scheme } = reader.take()?;
            let scheme = match scheme {
                v1::Scheme::Cuts(cuts) => Scheme::Cuts(cuts.into()),
                v1::Scheme::Levels(bins) => Scheme::Levels(bins.into()),
            };
            Ok(Coding { predictor, scheme })
        })?;
        let (offset, unit) = reader.take()?;
        let chains = reader.take_list(|reader| {
            let v1::Chain { trees, trace, proposed, accepted } = reader.take()?;
            let trees = trees.into_iter().map(restored).collect();
            Ok(ChainDraws {
                trees,
                trace: trace.into(),
                move_counts: MoveCounts { proposed, accepted },
            })
        })?;
        let posterior = Posterior::new(signature, codings, Scale { offset, unit }, chains);
        posterior.validate()?;
        Ok(posterior)
    }
}

fn stored(history: &History) -> v1::History<'_> {
    let step = |&Relabel { column, from, to, ref moved }| {
        let moved = match *moved {
            Moved::Range { first, last } => v1::Moved::Range { first, last },
            Moved::Set(ref set) => v1::Moved::Set(Box::new(set.0)),
        };
        v1::Step { column, from, to, moved }
    };
    v1::History {
        runs: (&history.runs).into(),
        steps: history.steps.iter().map(step).collect(),
        leaf_rows: (&history.leaf_rows).into(),
        values: (&history.values).into(),
    }
}

fn restored(history: v1::History) -> History {
    let step = |v1::Step { column, from, to, moved }| {
        let moved = match moved {
            v1::Moved::Range { first, last } => Moved::Range { first, last },
            v1::Moved::Set(words) => Moved::Set(Box::new(BinSet(*words))),
        };
        Relabel { column, from, to, moved }
    };
    History {
        runs: history.runs.into(),
        steps: history.steps.into_iter().map(step).collect(),
        leaf_rows: history.leaf_rows.into(),
        values: history.values.into(),
    }
}
