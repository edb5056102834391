//! An agent as the protocol describes it, with tests that do what their behaviour says.

use farm_model::{AttemptId, AttemptReport, Device, DeviceId, Health, Inventory, Lease, LeaseId};
use farm_model::{Order, Outcome, Reading, Record, Release, Results, Timestamp};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Passes,
    /// Passes, with the hardware to itself.
    NeedsHardware,
    Fails,
    Crashes,
    /// Fails half of the time.
    Flaky,
    KillsMachine,
}

/// By case.
pub type Tests = BTreeMap<String, (Behaviour, Duration)>;

struct ActiveLease {
    lease: Lease,
    position: usize,
    /// The lease stops before this position.
    end: usize,
    since: Timestamp,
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

    pub fn obey(&mut self, order: Order) {
        let (id, at_once) = match order {
            Order::Run(lease) => return self.waiting.push(lease),
            Order::Recall(id) => (id, false),
            Order::Revoke(id) => (id, true),
            Order::Prepare(..) => return,
        };
        let waiting = self.waiting.extract_if(.., |lease| lease.id == id).count();
        let stopped =
            self.running.extract_if(.., |running| at_once && running.lease.id == id).count();
        if waiting + stopped > 0 {
            self.spool.push_back(Record::Released(id, Release::Returned));
        }
        for running in self.running.iter_mut().filter(|running| running.lease.id == id) {
            let given_back = (running.position + 1..running.end).map(|position| position as u32);
            self.spool.push_back(Record::Shortened(id, given_back.collect()));
            running.end = running.position + 1;
        }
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
            let case = &running.lease.tests[running.position].case;
            let (behaviour, duration) = tests[case];
            if now.since(running.since) < duration {
                continue;
            }
            let outcome = match behaviour {
                Behaviour::KillsMachine => return false,
                _ if self.sick => {
                    self.spoiled.push(case.clone());
                    Outcome::Fail
                }
                Behaviour::Fails => Outcome::Fail,
                Behaviour::Flaky if random.bool() => Outcome::Fail,
                Behaviour::Crashes => Outcome::Crash,
                Behaviour::Passes | Behaviour::NeedsHardware | Behaviour::Flaky => Outcome::Pass,
            };
            self.report(index, outcome, now);
        }
        self.start_leases(now);
        true
    }

    fn report(&mut self, index: usize, outcome: Outcome, now: Timestamp) {
        let beside = self.running.iter().map(|running| running.lease.id).collect::<Vec<_>>();
        let running = &mut self.running[index];
        let (lease, position) = (running.lease.id, running.position as u32);
        // The first failure in the middle of a batch goes unsuspected, and is voided by the next.
        let unsuspected = self.symptoms.is_empty() && running.position + 1 < running.end;
        let noticed = self.sick && !unsuspected;
        let report = AttemptReport {
            position,
            reading: Reading::new(outcome, ""),
            started_at: running.since,
            duration: now.since(running.since),
            solo_arguments: (running.lease.tests.len() > 1).then(Vec::new),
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
            ..Results::default()
        }));
        (running.position, running.since) = (running.position + 1, now);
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
        while let Some(next) = self.waiting.first() {
            let blocked =
                self.running.iter().any(|running| running.lease.exclusive || next.exclusive);
            if blocked || self.running.len() >= device.slots as usize {
                break;
            }
            let lease = self.waiting.remove(0);
            self.spool.push_back(Record::Started(lease.id));
            self.running.push(ActiveLease {
                end: lease.tests.len(),
                lease,
                position: 0,
                since: now,
            });
        }
    }
}
