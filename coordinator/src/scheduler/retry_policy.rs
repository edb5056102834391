//! What a test does next: its turn, a confirmation, the retries that find a cause, or its verdict.

use super::AttemptRecord;
use super::cell::Evidence;
use super::machines::Member;
use farm_model::{Cause, DeviceId, Health, Outcome, Purpose, RunSpec, Standing};
use std::collections::BTreeMap;
use std::time::Duration;

/// A test gets no further retry once its retries have taken this long.
const RETRY_TIME_PER_TEST: Duration = Duration::from_secs(30);
/// Retries go on beside the run's other tests if those last at least this long.
const TIME_TO_SPARE: Duration = Duration::from_secs(3);
/// Enough to name the cause again, for a test that goes on failing as it did last time.
const RETRIES_OF_OLD_FAILURE: u32 = 4;
/// About what a process of its own and an empty compiler cache add to a retry.
const COLD_START: Duration = Duration::from_millis(300);
/// How often a test is tried when the lab spoils each try.
const VOID_TRIES: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Next {
    /// On this device, or on any.
    Try(Purpose, Option<DeviceId>),
    Settle,
}

pub struct RetryPolicy<'a> {
    pub evidence: Evidence<'a>,
    pub spec: &'a RunSpec,
    pub members: &'a BTreeMap<DeviceId, Member>,
    /// So many results are unexpected that their cause is the driver as a whole.
    pub is_broken: bool,
    /// Of the column's tests.
    pub time_left: Duration,
}

impl<'a> RetryPolicy<'a> {
    pub fn next(&self) -> Next {
        let evidence = self.evidence;
        if let Some(step) = self.after_lab_fault() {
            return step;
        }
        if evidence.valid().any(|tried| tried.health == Health::Sickened) {
            return self.after_harm();
        }
        let cut = evidence.cell.tries.iter().find(|tried| tried.was_cut_short());
        if let Some(cut) = cut.filter(|_| self.spec.repeat == 1 && evidence.counting().count() == 0)
        {
            return self.confirm(cut);
        }
        if evidence.counting().count() < self.spec.repeat as usize {
            return Next::Try(Purpose::Scheduled, None);
        }
        let Some(first) = evidence.counting().find(|tried| evidence.is_unexpected(tried)) else {
            return Next::Settle;
        };
        if evidence.is_unconfirmed() {
            return self.confirm(first);
        }
        self.home(first)
            .filter(|_| self.spec.repeat == 1)
            .map_or(Next::Settle, |home| self.retry(home))
    }

    fn home(&self, tried: &AttemptRecord) -> Option<DeviceId> {
        Some(tried.attempt.device.clone()).filter(|device| self.members.contains_key(device))
    }

    /// A hang is costly, so its confirmation serves as its first retry too. Many hangs are
    /// waited out side by side instead.
    fn confirm(&self, tried: &AttemptRecord) -> Next {
        let (home, hung) = (self.home(tried), tried.attempt.reading.outcome == Outcome::Timeout);
        let is_called_for = tried.lacked_room() || (hung && self.spec.retries > 0);
        let alone = is_called_for && home.is_some() && !self.is_broken;
        Next::Try(if alone { Purpose::Alone } else { Purpose::Confirm }, home)
    }

    /// The device may have fallen sick by itself, so the test gets one more try, and no others:
    /// each could cost a device.
    fn after_harm(&self) -> Next {
        let evidence = self.evidence;
        let is_first = evidence.valid().count() == 1
            && evidence.cell.tries.iter().filter(|t| t.health != Health::Well).count() == 1;
        let unexpected = evidence.counting().any(|tried| evidence.is_unexpected(tried));
        if is_first
            && unexpected
            && evidence.cell.strikes.is_empty()
            && !self.spec.listing.conformance
        {
            return Next::Try(Purpose::Confirm, None);
        }
        Next::Settle
    }

    /// After a try that says nothing of the test: elsewhere, alone, or not again.
    fn after_lab_fault(&self) -> Option<Next> {
        let tries = &self.evidence.cell.tries;
        let is_void = |tried: &&AttemptRecord| tried.attempt.standing == Standing::Void;
        let last = tries.last().filter(is_void)?;
        // One sickness can void a whole series of retries.
        let turns = tries.iter().filter(is_void).filter(|tried| !tried.attempt.purpose.is_retry());
        if turns.count() >= VOID_TRIES {
            return Some(Next::Settle);
        }
        let in_service = self.members.contains_key(&last.attempt.device);
        if last.attempt.reading.outcome != Outcome::NotRun
            || last.health == Health::Sick
            || !in_service
        {
            // The device was sick or stopping: go on as if the try had not happened.
            let all = tries.iter().filter(is_void).count();
            return (all > VOID_TRIES * (self.spec.retries as usize + 1)).then_some(Next::Settle);
        }
        let purpose = match self.evidence.counting().next() {
            None => Purpose::Scheduled,
            Some(_) if self.evidence.is_unconfirmed() => Purpose::Confirm,
            Some(_) => return Some(Next::Settle),
        };
        let spoiled = |device: &DeviceId| {
            let alone = tries.iter().filter(is_void).filter(|t| t.attempt.solo_arguments.is_none());
            alone.into_iter().any(|tried| tried.attempt.device == *device)
        };
        let elsewhere = |device: &&DeviceId| device.agent() != last.attempt.device.agent();
        let untried = self.members.keys().filter(|device| !spoiled(device));
        let device = untried.max_by_key(elsewhere);
        Some(device.map_or(Next::Settle, |device| Next::Try(purpose, Some(device.clone()))))
    }

    /// Half of the retries are alone. The rest test the one explanation that those leave open.
    ///
    /// To empty the hardware costs every slot, so while the run goes on, that half runs beside its
    /// other tests instead. If they all fail, one try alone is enough.
    fn retry(&self, home: DeviceId) -> Next {
        let evidence = self.evidence;
        let used = evidence.retries().count() as u32;
        let again = evidence.valid().filter(|tried| tried.attempt.purpose == Purpose::Again);
        let (again, again_time) = again.fold((0, Duration::ZERO), |(count, time), tried| {
            (count + 1, time + tried.attempt.duration)
        });
        let found = evidence.diagnosis();
        let (is_old, allowed) = (evidence.is_old_failure(), self.allowed_retries());
        if used == 0 && again < allowed / 2 && self.may_try_again(again_time) {
            return Next::Try(Purpose::Again, Some(home));
        }
        // A pass beside other tests than at first leaves open whether those were to blame.
        let is_open = again > 0 && found.alone.tries == 0;
        let flaky = !is_open && (found.beside.mixed() || found.alone.mixed() || found.twin.mixed());
        if flaky
            || used + if found.alone.never() { 0 } else { again } >= allowed
            || evidence.retry_time() >= RETRY_TIME_PER_TEST
        {
            return Next::Settle;
        }
        let is_proven = again > 0 && found.alone.tries > 0 && found.cause() == Cause::Consistent;
        if !is_proven && found.twin.tries == 0 && used < allowed.div_ceil(2) {
            return Next::Try(Purpose::Alone, Some(home));
        }
        if found.alone.never() {
            return Next::Try(Purpose::Beside, Some(home));
        }
        let twins = self.members.keys().filter(|device| **device != home);
        let tried_before = |twin: &DeviceId| evidence.retries().any(|t| t.attempt.device == *twin);
        match twins.max_by_key(|twin| (tried_before(twin), twin.agent() != home.agent())) {
            Some(_) if is_proven && found.twin.tries > 0 => Next::Settle,
            Some(twin) => Next::Try(Purpose::Twin, Some(twin.clone())),
            None if is_proven || (is_old && found.cause() == Cause::Consistent) => Next::Settle,
            None => Next::Try(Purpose::Alone, Some(home)),
        }
    }

    fn allowed_retries(&self) -> u32 {
        match self.evidence.is_old_failure() {
            true if self.spec.budget.is_some() => 0,
            true => self.spec.retries.min(RETRIES_OF_OLD_FAILURE),
            false => self.spec.retries,
        }
    }

    /// How long an unexpected result may yet keep a device to itself.
    pub fn time_for_retries(&self) -> Duration {
        self.time_of_tries(self.allowed_retries()).saturating_sub(self.evidence.retry_time())
    }

    /// How long so many more tries would take, as far as they are allowed.
    pub fn time_of_tries(&self, tries: u32) -> Duration {
        let Some(last) = self.evidence.counting().next_back() else { return Duration::ZERO };
        let each = last.attempt.duration.saturating_add(COLD_START);
        each.saturating_mul(tries).min(RETRY_TIME_PER_TEST.max(each))
    }

    fn may_try_again(&self, spent: Duration) -> bool {
        let evidence = self.evidence;
        let Some(last) = evidence.counting().next_back() else { return false };
        let (time, hung) =
            (last.attempt.duration, last.attempt.reading.outcome == Outcome::Timeout);
        !(self.is_broken || evidence.is_exit || hung || evidence.cell.is_suspect())
            && last.attempt.crowded
            && evidence.unexpected_failure(last).is_some()
            && spent + time <= RETRY_TIME_PER_TEST
            && self.time_left >= time.max(TIME_TO_SPARE)
    }
}
