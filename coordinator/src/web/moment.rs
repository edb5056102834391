//! Points in time as pages show them.

use farm_model::Timestamp;
use farm_report::wording::{instant, minute};

pub trait Moment {
    fn rfc3339(&self) -> String;
    /// `2027-01-15 08:00 UTC`.
    fn date(&self) -> String;
    /// `5 min ago`, `in 3 h`.
    fn relative(&self) -> String;
}

impl Moment for Timestamp {
    fn rfc3339(&self) -> String {
        instant(*self).to_string()
    }

    fn date(&self) -> String {
        minute(*self) + " UTC"
    }

    fn relative(&self) -> String {
        let now = farm_state::now();
        let distance = match now.0.abs_diff(self.0) / 60_000_000 {
            0 => return if *self > now { "in a moment" } else { "just now" }.into(),
            minutes @ 1..120 => format!("{minutes} min"),
            minutes @ 120..2880 => format!("{} h", minutes / 60),
            minutes => format!("{} days", minutes / 1440),
        };
        if *self > now { format!("in {distance}") } else { format!("{distance} ago") }
    }
}
