//! The columns that have offered the most so far.

use super::Candidate;

pub struct Choice {
    pub column: usize,
    /// Of tied gains, that of the lowest order wins. Near ties are not transitive, so the
    /// sequence in which columns are searched must still depend on the data alone.
    pub order: u32,
    pub candidate: Candidate,
}

pub(super) struct Leaders<'a> {
    /// The best first.
    choices: &'a mut [Option<Choice>],
    min_gain: f64,
    tolerance: f64,
}

impl<'a> Leaders<'a> {
    /// Keeps as many as `choices` has room for, of those that exceed `min_gain`.
    #[inline]
    pub fn new(choices: &'a mut [Option<Choice>], min_gain: f64, tolerance: f64) -> Self {
        Leaders { choices, min_gain, tolerance }
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.choices.len()
    }

    /// What a column of this order must exceed to join the leaders.
    #[inline]
    pub fn min_gain(&self, order: u32) -> f64 {
        self.to_beat(&self.choices[self.choices.len() - 1], order)
    }

    #[inline]
    fn to_beat(&self, rival: &Option<Choice>, order: u32) -> f64 {
        let Some(rival) = rival else { return self.min_gain };
        let margin = if order <= rival.order { -self.tolerance } else { self.tolerance };
        super::larger(rival.candidate.penalised_gain + margin, self.min_gain)
    }

    #[inline]
    pub fn insert(&mut self, choice: Choice) {
        let beats = |rival| choice.candidate.penalised_gain > self.to_beat(rival, choice.order);
        if let Some(at) = self.choices.iter().position(beats) {
            let mut displaced = Some(choice);
            self.choices[at..].iter_mut().for_each(|own| std::mem::swap(own, &mut displaced));
        }
    }
}
