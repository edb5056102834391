//! When a sweep is due. Pure: the time is passed in.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use farm_model::{SweepSpec, Timestamp, Trigger};
use jiff::tz::TimeZone;
use std::time::Duration;

/// A firing that is later than this counts as catching up, and its deadline runs from then.
const ON_TIME: Duration = Duration::from_secs(60);
const LONGEST: usize = 200;

pub struct Schedule {
    text: String,
    cron: Cron,
    zone: TimeZone,
}

/// What is to be done about a sweep's next time.
#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    pub firing: Option<(Trigger, Timestamp)>,
    pub next_at: Timestamp,
}

impl Schedule {
    pub fn of(spec: &SweepSpec) -> Result<Self, String> {
        let (text, zone) = (&spec.schedule, &spec.time_zone);
        if text.len().max(zone.len()) > LONGEST {
            return Err(format!("a schedule or time zone may have {LONGEST} bytes"));
        }
        // By this rule a time on the wall clock fires once, even if it is skipped or repeated.
        let parser =
            CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::All);
        let cron = parser.build().parse(text).map_err(|error| {
            format!(
                "{text:?} is no schedule ({}); write minute, hour, day, month and weekday, such as \
                 \"30 2 * * mon-fri\"",
                error.to_string().trim_end_matches('.')
            )
        })?;
        let zone = farm_report::sweeps::time_zone(zone).ok_or_else(|| {
            format!("{zone:?} is no time zone; write an IANA name, such as Europe/Berlin or UTC")
        })?;
        Ok(Self { text: text.clone(), cron, zone })
    }

    /// The first time later than this one.
    pub fn after(&self, time: Timestamp) -> Result<Timestamp, String> {
        let never = || format!("the schedule {:?} never comes due", self.text);
        let second =
            jiff::Timestamp::from_second(time.0.div_euclid(1_000_000)).map_err(|_| never())?;
        let next =
            self.cron.find_next_occurrence(&second.to_zoned_datetime(self.zone.clone()), false);
        Ok(Timestamp(next.map_err(|_| never())?.timestamp().as_microsecond()))
    }

    /// However many times have passed since `next_at`, they make one firing.
    pub fn step(&self, next_at: Timestamp, now: Timestamp) -> Result<Option<Step>, String> {
        let upcoming = self.after(now)?;
        let firing = match now.since(next_at) {
            // A clock that was set back a little must not repeat a night, and one that was years
            // ahead must not stop the sweep for years.
            _ if now < next_at && next_at <= self.after(upcoming)? => return Ok(None),
            _ if now < next_at => None,
            late if late <= ON_TIME => Some((Trigger::Schedule, next_at)),
            _ => Some((Trigger::CatchUp, now)),
        };
        Ok(Some(Step { firing, next_at: upcoming }))
    }
}
