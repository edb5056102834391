//! Joins a scheduler, its database and agents by links that delay, repeat and break.

use super::agent::{SimulatedAgent, Tests};
use super::behaviour::{Behaviour, COVERAGE, SimulatedTest};
use super::database::SimulatedStore;
use crate::scheduler::{Event, Plan, PlannedColumn, PlannedTest, Scheduler};
use farm_model::{Capacity, Isolation, Needs, Timestamp, TrackRecord};
use farm_model::{Column, Inventory, Order, Release, RunId, RunSpec, RunState, TestId, TestSpec};
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

const STEP: Duration = Duration::from_millis(50);
const LEASE_TIME: Duration = Duration::from_secs(10);
const REBOOT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LabFault {
    KillCoordinator,
    KillAgent,
    PowerCut,
    /// The machine never returns.
    Scrap,
    /// The agent returns with an empty state folder.
    WipeAgent,
    CutLink,
    SickDevice,
    Suspend,
    /// A lease stands still, and keeps its slot, while its agent answers.
    StickLease,
}

#[derive(Default)]
struct Machine {
    agent: SimulatedAgent,
    down_until: Timestamp,
    cut_until: Timestamp,
    sick_until: Timestamp,
    new_spool: bool,
    /// While connected: the inventory that the coordinator has, and the orders on their way.
    link: Option<(Inventory, VecDeque<Order>)>,
}

pub struct Simulation {
    pub now: Timestamp,
    random: fastrand::Rng,
    scheduler: Scheduler,
    pub database: SimulatedStore,
    machines: Vec<Machine>,
    tests: Tests,
    coordinator_down_until: Timestamp,
    may_stall: bool,
    /// How likely a link is to deliver in a step.
    pub link_speed: f32,
    /// Whether plans know how long their tests take, and have learned limits from that.
    pub has_history: bool,
    /// That of every test.
    pub track_record: TrackRecord,
    /// How many groups a run's tests are dealt into.
    pub groups: usize,
    pub device_wait: Duration,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let (now, database, machines, tests, coordinator_down_until) = Default::default();
        let scheduler = Scheduler::restore(now, LEASE_TIME, Default::default());
        let (random, link_speed, has_history) =
            (fastrand::Rng::with_seed(seed), 0.6, seed.is_multiple_of(2));
        Self {
            now,
            random,
            scheduler,
            database,
            machines,
            tests,
            coordinator_down_until,
            link_speed,
            has_history,
            track_record: TrackRecord::Sound,
            groups: 1,
            device_wait: Duration::from_secs(120),
            may_stall: false,
        }
    }

    pub fn add_agent(&mut self, target: &str, slots: u32) {
        let mut agent = SimulatedAgent::new(format!("box{}", self.machines.len()), target, slots);
        agent.inventory.borrowed = self.machines.len() % 2 == 1;
        self.machines.push(Machine { agent, ..Machine::default() });
    }

    /// With the slots that a real agent gives a GPU.
    pub fn add_gpu(&mut self, target: &str, cores: u32) {
        self.add_agent(target, (cores * 3 / 2).max(2));
        let inventory = &mut self.machines.last_mut().unwrap().agent.inventory;
        inventory.capacity = Capacity { cores, memory_mib: 0 };
        inventory.devices[0].device_slots = cores.clamp(2, 4);
    }

    pub fn time_left(&self, run: RunId) -> Duration {
        self.scheduler.progress(run)[0].time_left
    }

    /// Tests are given by behaviour and milliseconds. Each target gets a column.
    pub fn submit(&mut self, tests: &[(Behaviour, u64)], spec: RunSpec) -> RunId {
        let run = RunId(self.database.runs.len() as i64 + 1);
        let mut planned = PlannedColumn::default();
        for (number, (behaviour, milliseconds)) in tests.iter().enumerate() {
            let (name, duration) =
                (format!("{run} {number}"), Duration::from_millis(*milliseconds));
            let test = SimulatedTest { behaviour: *behaviour, usual: duration };
            self.tests.insert(name.clone(), test);
            let isolation = if *behaviour == Behaviour::NeedsHardware {
                Isolation::Hardware
            } else {
                Isolation::None
            };
            let (threaded, is_cuttable) =
                (*behaviour == Behaviour::Threaded, behaviour.has_pieces());
            let host_bound = threaded || is_cuttable || *behaviour == Behaviour::Computes;
            let isolation = if threaded { Isolation::Process } else { isolation };
            planned.tests.push(PlannedTest {
                id: TestId(number as i64),
                execution: TestId(number as i64),
                spec: Arc::new(TestSpec {
                    case: name.clone(),
                    name,
                    group: format!("g{}", number % self.groups),
                    isolation,
                    needs: Needs { host_bound, threaded, ..Needs::default() },
                    pieces: COVERAGE,
                    coverage: is_cuttable.then_some(COVERAGE),
                    time_limit: test.suite_limit(),
                    ..TestSpec::default()
                }),
                estimate: if self.has_history { duration } else { Duration::from_millis(300) },
                learned_limit: self.has_history.then(|| test.learned_limit()),
                track_record: self.track_record,
                ..PlannedTest::default()
            });
        }
        let devices = self.machines.iter().map(|machine| &machine.agent.inventory.devices[0]);
        let targets: BTreeSet<_> = devices.map(|device| device.target.clone()).collect();
        let column = |target| (Column { target, ..Column::default() }, planned.clone());
        let spec = RunSpec { device_wait: self.device_wait, ..spec };
        let plan =
            Plan { spec, columns: targets.into_iter().map(column).collect(), ..Plan::default() };
        self.scheduler.handle(self.now, Event::Submitted(run, plan));
        self.commit();
        run
    }

    /// Does nothing while the coordinator is down, as the call would fail.
    pub fn cancel(&mut self, run: RunId) {
        if self.coordinator_down_until <= self.now {
            self.scheduler.handle(self.now, Event::Cancelled(run));
            self.commit();
        }
    }

    /// How many pieces of hardware are taken to be stuck.
    pub fn stalled(&self) -> usize {
        self.scheduler.hardware.values().filter(|hardware| !hardware.stalls.is_empty()).count()
    }

    pub fn test(&self, case: &str) -> SimulatedTest {
        self.tests[case]
    }

    pub fn strike(&mut self, fault: LabFault, length: Duration) {
        let index = self.random.usize(..self.machines.len());
        self.strike_machine(index, fault, length);
    }

    pub fn strike_machine(&mut self, index: usize, fault: LabFault, length: Duration) {
        let (until, machine) = (self.now + length, &mut self.machines[index]);
        match fault {
            LabFault::KillCoordinator => {
                self.coordinator_down_until = until;
                self.machines.iter_mut().for_each(|machine| machine.link = None);
                self.scheduler = Scheduler::restore(until, LEASE_TIME, self.database.saved());
            }
            LabFault::Suspend => {
                machine.agent.suspend(length);
                machine.down_until = machine.down_until.max(until);
            }
            LabFault::StickLease => {
                self.may_stall = true;
                machine.agent.stick(until);
            }
            LabFault::CutLink => machine.cut_until = until,
            LabFault::SickDevice => (machine.agent.sick, machine.sick_until) = (true, until),
            LabFault::KillAgent | LabFault::PowerCut | LabFault::WipeAgent | LabFault::Scrap => {
                machine.agent.die(if fault == LabFault::PowerCut {
                    Release::MachineDied
                } else {
                    Release::AgentDied
                });
                let until =
                    if fault == LabFault::Scrap { Timestamp(i64::MAX) } else { until + STEP * 2 };
                machine.down_until = machine.down_until.max(until);
                if fault == LabFault::WipeAgent {
                    machine.agent.spool.clear();
                    machine.new_spool = true;
                }
            }
        }
    }

    pub fn pass(&mut self, time: Duration) {
        (0..time.div_duration_f32(STEP) as u32).for_each(|_| self.step());
    }

    pub fn finish(&mut self) {
        let deadline = self.now + Duration::from_secs(3600);
        while self.database.runs.values().any(|saved| saved.run.state == RunState::Running) {
            assert!(self.now < deadline, "a run never ends");
            self.step();
        }
    }

    /// How often a case stands in one of the agents' lists of mishaps.
    pub fn count(&self, case: &str, list: fn(&SimulatedAgent) -> &Vec<String>) -> usize {
        self.machines.iter().flat_map(|m| list(&m.agent)).filter(|other| *other == case).count()
    }

    fn step(&mut self) {
        self.now = self.now + STEP;
        let now = self.now;
        for machine in self.machines.iter_mut().filter(|machine| machine.down_until <= now) {
            if machine.agent.sick && machine.sick_until <= now {
                machine.agent.recover();
            }
            if !machine.agent.work(now, &self.tests, &mut self.random) {
                machine.agent.die(Release::MachineDied);
                machine.down_until = now + REBOOT;
            }
        }
        if self.coordinator_down_until > now {
            return;
        }
        (0..self.machines.len()).for_each(|index| self.exchange(index));
        if now.0 % 250_000 == 0 {
            self.scheduler.handle(now, Event::Tick);
            assert!(self.may_stall || self.stalled() == 0, "a sound lease has met its deadline");
        }
        self.commit();
    }

    fn exchange(&mut self, index: usize) {
        let Machine { agent, down_until, cut_until, new_spool, link, .. } =
            &mut self.machines[index];
        let name = agent.inventory.agent.clone();
        let mut tell = |event| self.scheduler.handle(self.now, event);
        if (*down_until).max(*cut_until) > self.now {
            return link.take().into_iter().for_each(|_| tell(Event::Disconnected(name.clone())));
        }
        let (known, orders) = link.get_or_insert_with(|| {
            let (inventory, held) = (agent.inventory.clone(), agent.held());
            tell(Event::Connected { inventory, held, new_spool: std::mem::take(new_spool) });
            (agent.inventory.clone(), VecDeque::new())
        });
        if self.random.f32() < self.link_speed {
            orders.drain(..).for_each(|order| agent.obey(order, self.now));
        }
        if self.random.f32() < self.link_speed {
            if *known != agent.inventory {
                *known = agent.inventory.clone();
                tell(Event::InventoryChanged(known.clone()));
            }
            for record in agent.spool.drain(..) {
                let times = 1 + usize::from(self.random.u8(..10) == 0);
                (0..times).for_each(|_| tell(Event::Reported(name.clone(), record.clone())));
            }
        }
    }

    fn commit(&mut self) {
        let decisions = self.scheduler.decide();
        self.database.last_lease = self.scheduler.last_lease();
        decisions.writes.into_iter().for_each(|write| self.database.apply(write));
        for (name, order) in decisions.orders {
            let machine =
                self.machines.iter_mut().find(|machine| machine.agent.inventory.agent == name);
            if let Some((_, orders)) = machine.and_then(|machine| machine.link.as_mut()) {
                orders.push_back(order);
            }
        }
    }
}
