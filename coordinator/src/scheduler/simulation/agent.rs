//! An agent as the protocol describes it, with tests that do what their behaviour says.

use super::behaviour::{Behaviour, SimulatedTest};
use farm_model::{
    AttemptId, AttemptReport, Cut, Device, DeviceId, Health, Inventory, Lease, LeaseId,
};
use farm_model::{
    LeasedTest, Limits, Load, Order, Outcome, Process, Reading, Record, Release, Results, Shortage,
    Timestamp,
};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// By case.
pub type Tests = BTreeMap<String, SimulatedTest>;

struct ActiveLease {
    lease: Lease,
    position: usize,
    /// The lease stops before this position.
    end: usize,
    since: Timestamp,
    process: u32,
    /// The position of the current process's first test.
    first: usize,
    /// Until then nothing is heard of it, and it cannot be stopped.
    stuck_until: Timestamp,
    is_revoked: bool,
}

impl ActiveLease {
    /// The tests whose effects show as the process exits, if it does so after the current test.
    fn at_exit<'a>(&'a self, tests: &'a Tests) -> impl Iterator<Item = SimulatedTest> {
        // The process of a shortened lease is killed.
        let exits = self.position + 1 == self.lease.tests.len();
        let process = self.lease.tests[self.first..].iter().filter(move |_| exits);
        process.map(|test| tests[&test.case])
    }
}

#[derive(Default)]
pub struct SimulatedAgent {
    pub inventory: Inventory,
    waiting: Vec<Lease>,
    running: Vec<ActiveLease>,
    /// Records that have not been acknowledged.
    pub spool: VecDeque<Record>,
    pub sick: bool,
    /// Failures that the sickness has caused before it is noticed.
    symptoms: Vec<AttemptId>,
    /// The cases that were in a lease when it was killed or its device sick.
    pub spoiled: Vec<String>,
    pub under_dying_machine: Vec<String>,
    /// The cases that failed before the sickness was noticed.
    pub failed_unsuspected: Vec<String>,
}

impl SimulatedAgent {
    pub fn new(name: String, target: &str, slots: u32) -> Self {
        let device = Device {
            id: DeviceId::new(&name, "d", 0),
            target: target.into(),
            slots,
            ..Device::default()
        };
        Self {
            inventory: Inventory { agent: name, devices: vec![device], ..Inventory::default() },
            ..Self::default()
        }
    }

    pub fn held(&self) -> Vec<LeaseId> {
        let spooled = self.spool.iter().filter_map(|record| match record {
            Record::Started(id) | Record::Shortened(id, _) | Record::Released(id, _) => Some(*id),
            Record::Results(results) => Some(results.lease),
            Record::Voided(_) => None,
        });
        let leases = self.waiting.iter().chain(self.running.iter().map(|running| &running.lease));
        leases.map(|lease| lease.id).chain(spooled).collect()
    }

    pub fn obey(&mut self, order: Order, now: Timestamp) {
        let (id, at_once) = match order {
            Order::Run(lease) => return self.waiting.push(lease),
            Order::Recall(id) => (id, false),
            Order::Revoke(id) => (id, true),
            Order::Prepare(..) => return,
        };
        let waiting = self.waiting.extract_if(.., |lease| lease.id == id).count();
        let is_stuck = |running: &ActiveLease| running.stuck_until > now;
        let stops = |running: &mut ActiveLease| {
            running.is_revoked |= at_once && running.lease.id == id;
            running.is_revoked && running.lease.id == id && !is_stuck(running)
        };
        let stopped = self.running.extract_if(.., stops).count();
        if waiting + stopped > 0 {
            self.spool.push_back(Record::Released(id, Release::Returned));
        }
        for running in
            self.running.iter_mut().filter(|running| running.lease.id == id && !is_stuck(running))
        {
            let given_back = (running.position + 1..running.end).map(|position| position as u32);
            self.spool.push_back(Record::Shortened(id, given_back.collect()));
            running.end = running.position + 1;
        }
    }

    /// Its first running lease, if it has one, stands still.
    pub fn stick(&mut self, until: Timestamp) {
        if let Some(running) = self.running.first_mut() {
            (running.stuck_until, running.since) = (until, until);
        }
    }

    /// That time does not count for the running tests.
    pub fn suspend(&mut self, time: Duration) {
        self.running.iter_mut().for_each(|running| running.since = running.since + time);
    }

    pub fn die(&mut self, how: Release) {
        let waiting = std::mem::take(&mut self.waiting);
        self.spoiled
            .extend(waiting.into_iter().flat_map(|lease| lease.tests).map(|test| test.case));
        for ActiveLease { lease, position, .. } in std::mem::take(&mut self.running) {
            self.spool.push_back(Record::Released(lease.id, how));
            let cases = lease.tests[position..].iter().map(|test| test.case.clone());
            self.spoiled.extend(cases.clone());
            self.under_dying_machine.extend(cases.filter(|_| how == Release::MachineDied));
        }
    }

    /// Works until `now`. Returns false if a test has taken the machine down.
    pub fn work(&mut self, now: Timestamp, tests: &Tests, random: &mut fastrand::Rng) -> bool {
        for index in (0..self.running.len()).rev() {
            let running = &self.running[index];
            if running.stuck_until > now {
                continue;
            }
            if running.is_revoked {
                self.obey(Order::Revoke(running.lease.id), now);
                continue;
            }
            let LeasedTest { case, time_limit } = &running.lease.tests[running.position];
            let (test, cores) = (tests[case], running.lease.cores(true).unwrap_or(1));
            let share = running.lease.cut.filter(Cut::is_shared);
            let time_to_exit = running.at_exit(tests).map(SimulatedTest::time_to_exit).max();
            let needed = test.duration(cores).saturating_add(time_to_exit.unwrap_or_default());
            if now.since(running.since) < needed.min(*time_limit) {
                continue;
            }
            if test.behaviour == Behaviour::KillsMachine {
                return false;
            }
            self.spoiled.extend(self.sick.then(|| case.clone()));
            // A sick device may let the last test pass, and fail only as the process cleans up.
            let is_last = running.position + 1 == running.lease.tests.len();
            let spares = self.sick
                && is_last
                && self.symptoms.is_empty()
                && test.behaviour == Behaviour::Passes;
            let reading = match test.duration(cores) > *time_limit {
                true => Reading::new(Outcome::Timeout, ""),
                false => test.reading(share, self.sick && !spares, random),
            };
            let at_exit = match () {
                _ if reading.outcome.is_violent() => None,
                _ if spares => Some(Outcome::Fail),
                _ if needed > *time_limit => Some(Outcome::Timeout),
                _ => running
                    .at_exit(tests)
                    .any(|test| test.crashes_at_exit(random))
                    .then_some(Outcome::Crash),
            };
            let duration = test.duration(cores).min(*time_limit);
            // A piece's fault at exit is the piece's own.
            let at_exit = at_exit.filter(|_| share.is_none());
            let coverage = share.map(|share| test.covered(share));
            self.report(index, reading, duration, at_exit, coverage, now);
        }
        self.start_leases(now);
        true
    }

    fn report(
        &mut self,
        index: usize,
        reading: Reading,
        duration: Duration,
        at_exit: Option<Outcome>,
        coverage: Option<u32>,
        now: Timestamp,
    ) {
        let beside = self.running.iter().map(|running| running.lease.id).collect::<Vec<_>>();
        let running = &mut self.running[index];
        let (lease, position) = (running.lease.id, running.position as u32);
        // The first failure in the middle of a batch goes unsuspected, and is voided by the next.
        let is_violent = reading.outcome.is_violent();
        let unsuspected =
            self.symptoms.is_empty() && running.position + 1 < running.end && !is_violent;
        let noticed = self.sick && !unsuspected && at_exit != Some(Outcome::Fail);
        let ends = is_violent || noticed || running.position + 1 == running.end;
        let cpu_time = duration * running.lease.needs.cpu_percent / 100;
        let report = AttemptReport {
            position,
            reading,
            started_at: running.since,
            duration,
            process: running.process,
            solo_arguments: (running.lease.tests.len() - running.first > 1).then(Vec::new),
            beside: beside.into_iter().filter(|other| *other != lease).collect(),
            health: if noticed { Health::Sick } else { Health::Well },
            ..AttemptReport::default()
        };
        if noticed {
            self.inventory.devices[0].out_of_service = Some("sick".into());
            self.spool.push_back(Record::Voided(std::mem::take(&mut self.symptoms)));
        } else if self.sick {
            self.symptoms.push(AttemptId { lease, position });
            self.failed_unsuspected.push(running.lease.tests[running.position].case.clone());
        }
        self.spool.push_back(Record::Results(Results {
            lease,
            attempts: vec![report],
            process: ends.then(|| Process {
                wall_time: now.since(running.since),
                cpu_time,
                ..Process::default()
            }),
            exit_unseen: noticed || running.end < running.lease.tests.len(),
            coverage,
            late_fault: at_exit.filter(|_| !noticed).map(|outcome| Reading::new(outcome, "")),
        }));
        (running.position, running.since) = (running.position + 1, now);
        if is_violent {
            (running.process, running.first) = (running.process + 1, running.position);
        }
        if running.position == running.end || noticed {
            self.running.remove(index);
            self.spool.push_back(Record::Released(lease, Release::Finished));
        }
    }

    pub fn recover(&mut self) {
        (self.sick, self.inventory.devices[0].out_of_service) = (false, None);
        self.spool.push_back(Record::Voided(std::mem::take(&mut self.symptoms)));
    }

    fn start_leases(&mut self, now: Timestamp) {
        let device = &self.inventory.devices[0];
        if device.out_of_service.is_some() {
            let returned =
                self.waiting.drain(..).map(|lease| Record::Released(lease.id, Release::Returned));
            return self.spool.extend(returned);
        }
        self.waiting.sort_by_key(|lease| (-lease.priority, lease.id));
        let limits = Limits::of(device, self.inventory.capacity);
        let (load, mut next) = (|lease: &Lease| limits.load(&lease.needs, lease.exclusive), 0);
        while let Some(lease) = self.waiting.get(next) {
            let mut running = Load::default();
            self.running.iter().for_each(|active| running += load(&active.lease));
            match limits.shortage(&load(lease), &running, &running) {
                Some(Shortage::Share) => {
                    next += 1;
                    continue;
                }
                Some(_) => break,
                None => {}
            }
            let lease = self.waiting.remove(next);
            self.spool.push_back(Record::Started(lease.id));
            self.running.push(ActiveLease {
                end: lease.tests.len(),
                lease,
                position: 0,
                process: 0,
                first: 0,
                stuck_until: now,
                is_revoked: false,
                since: now,
            });
        }
    }
}
