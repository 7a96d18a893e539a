//! A part of the date or the clock, of a time in microseconds from 1970. A missing time has none.

use serde::Deserialize;

use super::Formula;
use crate::data::Kind;

const SECONDS_PER_DAY: i64 = 86_400;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Calendar {
    part: Part,
    /// The rising times at which the zone's clocks change.
    transitions: Vec<f64>,
    /// How far the clocks are ahead of UTC, before the first transition and from each one on.
    offsets: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    /// Monday is 0.
    Weekday,
    Hour,
    /// The whole seconds since midnight, in hours.
    TimeOfDay,
    /// January is 1.
    Month,
    /// The first of January is 1.
    YearDay,
}

impl Calendar {
    pub fn is_valid(&self) -> bool {
        self.offsets.len() == self.transitions.len() + 1
            && self.transitions.is_sorted()
            && self.transitions.iter().chain(&self.offsets).all(|time| time.is_finite())
    }

    pub fn part_of(&self, time: f64) -> f64 {
        if !time.is_finite() {
            return f64::NAN;
        }
        let offset = self.offsets[self.transitions.partition_point(|&change| change <= time)];
        let seconds = (time.floor() as i64).saturating_add(offset as i64).div_euclid(1_000_000);
        let (days, clock) =
            (seconds.div_euclid(SECONDS_PER_DAY), seconds.rem_euclid(SECONDS_PER_DAY));
        match self.part {
            // The first day of 1970 was a Thursday.
            Part::Weekday => (days + 3).rem_euclid(7) as f64,
            Part::Hour => (clock / 3600) as f64,
            Part::TimeOfDay => clock as f64 / 3600.0,
            Part::Month => month_and_year_day(days).0 as f64,
            Part::YearDay => month_and_year_day(days).1 as f64,
        }
    }
}

impl Formula for Calendar {
    fn accepts(&self, inputs: &[Kind]) -> bool {
        inputs == [Kind::Numeric] && self.is_valid()
    }

    #[inline(always)]
    fn step(&self, _: usize, _: f64, time: f64) -> f64 {
        self.part_of(time)
    }
}

/// Of a day counted from 1970. Years are taken from March, so that a leap day is a year's last.
fn month_and_year_day(days: i64) -> (i64, i64) {
    const DAYS_TO_MARCH_2000: i64 = 11_017;
    const MARCH_TO_JANUARY: i64 = 306;
    let of_cycle = (days - DAYS_TO_MARCH_2000).rem_euclid(146_097);
    let (century, of_century) = ((4 * of_cycle + 3) / 146_097, (4 * of_cycle + 3) % 146_097 / 4);
    let (year, from_march) = ((4 * of_century + 3) / 1461, (4 * of_century + 3) % 1461 / 4);
    // From March on, every five months have 153 days.
    let month = ((5 * from_march + 2) / 153 + 2) % 12 + 1;
    let is_leap = year % 4 == 0 && (year != 0 || century == 0);
    let year_day = match from_march >= MARCH_TO_JANUARY {
        true => from_march - MARCH_TO_JANUARY + 1,
        false => from_march + 60 + i64::from(is_leap),
    };
    (month, year_day)
}
