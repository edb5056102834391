//! The times at which schedules fire.

use super::{DAY, MINUTE, at};
use crate::sweeps::schedule::{Schedule, Step};
use farm_model::{SweepSpec, Trigger};
use std::time::Duration;

fn schedule(schedule: &str, zone: &str) -> Result<Schedule, String> {
    Schedule::of(&SweepSpec {
        schedule: schedule.into(),
        time_zone: zone.into(),
        ..SweepSpec::default()
    })
}

/// Watches the clock for a day, at an odd interval, and expects firings at these times in UTC.
#[track_caller]
fn check(cron: &str, zone: &str, from: &str, expected: &str) {
    let (schedule, mut now) = (schedule(cron, zone).unwrap(), at(from));
    let (mut next_at, mut fired) = (schedule.after(now).unwrap(), Vec::new());
    while now < at(from) + DAY {
        now = now + Duration::from_millis(47_300);
        let Some(step) = schedule.step(next_at, now).unwrap() else { continue };
        assert_eq!(step.firing, Some((Trigger::Schedule, next_at)));
        fired.push(
            jiff::Timestamp::from_microsecond(next_at.0).unwrap().strftime("%H:%M").to_string(),
        );
        next_at = step.next_at;
    }
    assert_eq!(fired.join(" "), expected, "{cron} in {zone}");
}

#[test]
fn a_skipped_time_fires_once_as_the_gap_ends() {
    check("30 2 * * *", "Europe/Berlin", "2027-03-26T12:00Z", "01:30");
    check("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00Z", "01:00");
    check("30 2 * * *", "Europe/Berlin", "2027-03-28T12:00Z", "00:30");
    check("0,30 1-3 * * *", "Europe/Berlin", "2027-03-27T12:00Z", "00:00 00:30 01:00 01:30");
    check("0 2 * * *", "America/New_York", "2027-03-13T12:00Z", "07:00");
    check("@daily", "America/Santiago", "2025-09-06T12:00Z", "04:00");
    check("15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00Z", "15:30");
}

#[test]
fn a_repeated_time_fires_only_the_first_time() {
    check("30 2 * * *", "Europe/Berlin", "2027-10-30T12:00Z", "00:30");
    check("30 2 * * *", "Europe/Berlin", "2027-10-31T12:00Z", "01:30");
    check("0 2,14 * * *", "Europe/Berlin", "2027-10-30T18:00Z", "00:00 13:00");
    check(
        "*/30 1-3 * * *",
        "Europe/Berlin",
        "2027-10-30T12:00Z",
        "23:00 23:30 00:00 00:30 02:00 02:30",
    );
    check("30 1 * * *", "America/New_York", "2027-11-06T12:00Z", "05:30");
    // As after a restart in the repeated hour.
    let next = schedule("30 2 * * *", "Europe/Berlin").unwrap().after(at("2027-10-31T01:29:59Z"));
    assert_eq!(next, Ok(at("2027-11-01T01:30Z")));
}

#[test]
fn a_clock_that_is_set_back_neither_repeats_a_night_nor_stops_the_sweep() {
    let nightly = schedule("0 2 * * *", "UTC").unwrap();
    let (now, tonight) = (at("2027-01-01T01:59Z"), at("2027-01-01T02:00Z"));
    for now in [now, now + MINUTE, now + 2 * MINUTE] {
        assert_eq!(nightly.step(tonight + DAY, now), Ok(None));
    }
    let step = nightly.step(at("2099-01-01T02:00Z"), now);
    assert_eq!(step, Ok(Some(Step { firing: None, next_at: tonight })));
}

#[test]
fn what_is_no_schedule_is_refused() {
    for (cron, zone, expected) in [
        ("61 * * * *", "UTC", "is no schedule"),
        ("0 2 * *", "UTC", "is no schedule"),
        ("0 0 2 * * * 2027", "UTC", "is no schedule"),
        ("@reboot", "UTC", "is no schedule"),
        ("é * * * *", "UTC", "is no schedule"),
        ("0 0 30 2 *", "UTC", "never comes due"),
        ("@daily", "Europe/Atlantis", "is no time zone"),
        ("@daily", "Etc/Unknown", "is no time zone"),
        ("@daily", "../zoneinfo/UTC", "is no time zone"),
    ] {
        let error =
            schedule(cron, zone).and_then(|s| s.after(at("2027-01-01T00:00Z"))).unwrap_err();
        assert!(error.contains(expected), "{cron} {zone}: {error}");
    }
}
