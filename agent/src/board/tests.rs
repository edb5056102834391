//! The order in which leases start, and what the board remembers of them.

use super::*;
use crate::builtin::Builtin;
use crate::drivers::{Declared, Driver};
use farm_model::Device;
use std::path::Path;
use std::time::Duration;

/// Each piece of hardware has two slots, and one device of the same name.
fn job(id: i64, hardware: &str, priority: i32, exclusive: bool) -> Job {
    let device = Device {
        id: DeviceId(hardware.into()),
        hardware: hardware.into(),
        slots: 2,
        ..Device::default()
    };
    let (id, driver) = (LeaseId(id), Driver::unprobed(Declared::default(), Path::new("")));
    Job {
        live_log: Arc::default(),
        limits: Limits::of(&device, Default::default()),
        lease: Lease { id, device: device.id.clone(), priority, exclusive, ..Lease::default() },
        local: Arc::new(LocalDevice { slots: 0..2, ..LocalDevice::new(device, driver.into()) }),
        suite: Suite::installed(Box::new(Builtin::new(String::new())), "".into()),
    }
}

fn board(jobs: impl IntoIterator<Item = Job>) -> Board {
    let mut board = Board::default();
    jobs.into_iter().for_each(|job| board.add(job));
    board
}

fn start_all(board: &mut Board) -> Vec<i64> {
    let started = std::iter::from_fn(|| board.start_next(Instant::now(), || u64::MAX));
    started.map(|(job, _)| job.lease.id.0).collect()
}

#[test]
fn leases_start_by_priority_and_then_by_id_as_slots_come_free() {
    let mut board = board([(3, 0), (1, 0), (4, 5), (2, 0)].map(|(id, p)| job(id, "a", p, false)));
    assert_eq!(start_all(&mut board), [4, 1]);
    board.finish(LeaseId(4));
    assert_eq!(start_all(&mut board), [2]);
}

#[test]
fn a_waiting_exclusive_lease_holds_up_its_own_hardware_only() {
    let jobs = [(1, "a", false), (2, "a", true), (3, "a", false), (4, "b", false)];
    let mut board = board(jobs.map(|(id, hardware, exclusive)| job(id, hardware, 0, exclusive)));
    assert_eq!(start_all(&mut board), [1, 4]);
    board.finish(LeaseId(1));
    assert_eq!(start_all(&mut board), [2]);
    board.finish(LeaseId(2));
    assert_eq!(start_all(&mut board), [3]);
}

#[test]
fn a_lease_that_waits_for_the_device_lets_one_that_needs_a_core_pass() {
    let device = Device { slots: 2, device_slots: 1, ..Device::default() };
    let mut board = board([(1, false), (2, false), (3, true)].map(|(id, host_bound)| {
        let mut job =
            Job { limits: Limits::of(&device, Default::default()), ..job(id, "a", 0, false) };
        job.lease.needs.host_bound = host_bound;
        job
    }));
    assert_eq!(start_all(&mut board), [1, 3]);
}

#[test]
fn a_lease_that_comes_twice_runs_once() {
    let mut board = board([job(1, "a", 0, false), job(1, "a", 9, false)]);
    assert_eq!(start_all(&mut board), [1]);
    board.add(job(1, "a", 0, false));
    assert_eq!((start_all(&mut board), board.leases().count()), (vec![], 1));
}

#[test]
fn a_tests_neighbours_include_those_that_came_and_went() {
    let mut board =
        board([(1, "a"), (2, "a"), (3, "a"), (4, "b")].map(|j| job(j.0, j.1, 0, false)));
    start_all(&mut board);
    let next_test = |board: &mut Board| board.next_test(&job(1, "a", 0, false), Instant::now());
    board.finish(LeaseId(2));
    start_all(&mut board);
    assert_eq!(next_test(&mut board), [LeaseId(2), LeaseId(3)]);
    board.finish(LeaseId(3));
    assert_eq!(next_test(&mut board), [LeaseId(3)]);
    assert_eq!(next_test(&mut board), []);
}

#[test]
fn withdrawing_returns_what_waits_and_never_softens_a_directive() {
    let mut board = board([1, 2, 3].map(|id| job(id, "a", 0, false)));
    start_all(&mut board);
    assert_eq!(board.withdraw(Directive::Stop, |lease| lease.id.0 == 1), []);
    assert!(board.has_waiting(&DeviceId("a".into())));
    assert_eq!(board.withdraw(Directive::Shorten, |_| true), [LeaseId(3)]);
    assert_eq!(
        [1, 2].map(|id| board.directive(LeaseId(id))),
        [Directive::Stop, Directive::Shorten]
    );
    assert!(!board.has_waiting(&DeviceId("a".into())));
}

#[test]
fn only_the_tests_that_began_after_a_devices_onset_are_stopped() {
    let jobs = || [(1, "a"), (2, "a"), (3, "b")].map(|(id, hardware)| job(id, hardware, 0, false));
    let mut board = board(jobs());
    start_all(&mut board);
    let onset = Instant::now() + Duration::from_secs(1);
    jobs()[1..].iter().for_each(|job| drop(board.next_test(job, onset)));
    board.stop_tests_since(&DeviceId("a".into()), onset);
    let stopped = [1, 2, 3].map(|id| board.directive(LeaseId(id)) == Directive::Stop);
    assert_eq!(stopped, [false, true, false]);
}
