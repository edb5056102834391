//! When the canary is due, and who is blamed once it fails.

use super::*;
use Outcome::{Crash, Fail, NotRun, Pass, Skip, Timeout};
use std::sync::LazyLock;

fn at(seconds: u32) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_secs(seconds.into())
}

/// An attempt's position is the second at which it began.
fn symptom(outcome: Outcome, ran: Range<u32>) -> Symptom {
    let attempt = AttemptId { position: ran.start, ..AttemptId::default() };
    Symptom { attempt, outcome, ran: at(ran.start)..at(ran.end), is_last: false, unkillable: false }
}

fn needs_check(device: &mut DeviceHealth, outcome: Outcome, ran: Range<u32>) -> bool {
    device.needs_check(&symptom(outcome, ran.clone()), at(ran.end))
}

#[test]
fn a_crash_a_timeout_and_a_last_failure_are_checked_at_once() {
    let last = Symptom { is_last: true, ..symptom(Fail, 0..1) };
    for symptom in [symptom(Crash, 0..1), symptom(Timeout, 0..1), symptom(NotRun, 0..1), last] {
        assert!(DeviceHealth::default().needs_check(&symptom, at(1)), "{}", symptom.outcome);
    }
}

#[test]
fn a_driver_that_fails_test_after_test_is_checked_ever_more_seldom_until_one_passes() {
    let (mut device, mut clock) = (DeviceHealth::default(), 0);
    let mut streak = |device: &mut DeviceHealth| {
        let start = clock;
        clock = (start..).find(|time| needs_check(device, Fail, *time..time + 1)).unwrap() + 1;
        device.canary_passed(at(clock)..at(clock));
        clock - start
    };
    assert_eq!([(); 5].map(|()| streak(&mut device)), [3, 6, 12, 24, 24]);
    device.test_ended(Pass, at(69));
    assert_eq!(streak(&mut device), 3);
}

#[test]
fn a_canary_vouches_only_for_what_ended_before_it_began() {
    let mut device = DeviceHealth::default();
    device.canary_passed(at(5)..at(7));
    assert!(!device.needs_check(&symptom(Crash, 0..4), at(7)));
    assert!(device.needs_check(&symptom(Crash, 0..6), at(7)));
    assert!(device.needs_check(&Symptom { unkillable: true, ..symptom(Timeout, 0..4) }, at(7)));
}

#[test]
fn processes_that_run_no_test_share_a_fresh_canary() {
    let mut device = DeviceHealth::default();
    device.canary_passed(at(0)..at(1));
    assert!(!needs_check(&mut device, NotRun, 1..1));
    assert!(needs_check(&mut device, NotRun, 1..3));
}

#[test]
fn sickness_voids_the_failures_since_the_last_canary_and_begins_after_the_last_pass() {
    let mut device = DeviceHealth::default();
    needs_check(&mut device, Fail, 0..1);
    device.canary_passed(at(1)..at(2));
    needs_check(&mut device, Fail, 2..3);
    device.test_ended(Pass, at(4));
    needs_check(&mut device, Fail, 4..5);
    let crash = symptom(Crash, 5..6);
    let (onset, voided) = device.fall_sick(&crash, std::iter::empty());
    assert_eq!((onset, Vec::from_iter(voided.iter().map(|id| id.position))), (at(5), vec![2, 4]));
    assert_eq!(device.after(&crash), Health::Sick);
    assert!(!needs_check(&mut device, Crash, 6..7), "a sick device needs no second canary");
}

#[test]
fn a_hang_is_the_cause_only_if_it_was_alone_before_the_first_symptom() {
    let blame = |hang: Symptom, neighbour| {
        let mut device = DeviceHealth::default();
        device.fall_sick(&hang, std::iter::once(at(neighbour)));
        device.after(&hang)
    };
    assert_eq!(blame(symptom(Timeout, 0..5), 5), Health::Sickened);
    assert_eq!(blame(symptom(Timeout, 0..5), 4), Health::Sick);
    assert_eq!(blame(Symptom { unkillable: true, ..symptom(Timeout, 0..5) }, 4), Health::Sickened);
}

#[test]
fn a_test_that_still_hangs_is_blamed_for_the_failures_that_began_after_it() {
    let mut device = DeviceHealth::default();
    needs_check(&mut device, Fail, 1..2);
    let crash = symptom(Crash, 2..3);
    device.fall_sick(&crash, std::iter::once(at(0)));
    assert_eq!(device.after(&crash), Health::Sick);
    assert_eq!(device.after(&symptom(Timeout, 0..60)), Health::Sickened);
}

#[test]
fn a_failure_is_the_cause_only_if_nothing_else_has_run_since_a_recent_canary() {
    let blame = |well_at: Option<u32>, earlier: Option<Outcome>, start| {
        let (mut device, failure) =
            (DeviceHealth::found_well(well_at.map(at)), symptom(Fail, start..start + 1));
        earlier.into_iter().for_each(|outcome| device.test_ended(outcome, at(start)));
        let is_checked = device.needs_check(&failure, at(start + 1));
        device.fall_sick(&failure, std::iter::empty());
        (is_checked, device.after(&failure))
    };
    assert_eq!(blame(Some(1), None, 2), (true, Health::Sickened));
    for doubt in [
        blame(Some(1), Some(Pass), 2),
        blame(Some(1), Some(Skip), 2),
        blame(Some(1), None, 100),
        blame(None, None, 2),
    ] {
        assert_eq!(doubt, (false, Health::Sick));
    }
}
