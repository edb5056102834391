//! Runs the canary when it is due, quarantines a sick device, and brings it back.

use super::{DeviceHealth, Symptom};
use crate::board::{Directive, Job};
use crate::leases::Leases;
use crate::lock;
use crate::machine::Machine;
use crate::offer::{LocalDevice, Offer};
use backon::{BackoffBuilder, ExponentialBuilder};
use farm_model::{CommandLine, DeviceId, DeviceType, Health, Outcome, Record};
use farm_suites::Exit;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const RECOVERY_LIMIT: Duration = Duration::from_secs(300);
/// A test that was running when the device fell sick may be the cause. It gets this long to show it.
const SUSPECT_PATIENCE: Duration = Duration::from_secs(360);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

pub struct Monitor {
    machine: Arc<Machine>,
    offer: Arc<Offer>,
    leases: Arc<Leases>,
    /// Each is locked while its canary runs, so that one canary serves all who wait.
    devices: Mutex<BTreeMap<DeviceId, Arc<Mutex<DeviceHealth>>>>,
}

impl Monitor {
    pub fn new(machine: Arc<Machine>, offer: Arc<Offer>, leases: Arc<Leases>) -> Self {
        Self { machine, offer, leases, devices: Mutex::default() }
    }

    /// Says whether an attempt is evidence, running the canary if that is in doubt.
    pub fn examine(self: &Arc<Self>, job: &Job, symptom: Symptom) -> Health {
        let device = lock(&self.devices).entry(job.lease.device.clone()).or_default().clone();
        // A pass need not wait for a canary.
        if let (Outcome::Pass, Ok(mut device)) = (symptom.outcome, device.try_lock()) {
            device.test_passed(symptom.ran.end);
        }
        // A GPU that has dropped off the bus makes processes end before their first test.
        let went_wrong = symptom.outcome.is_failure() || symptom.outcome == Outcome::NotRun;
        if !(symptom.unkillable || (went_wrong && job.local.has_canary)) {
            return Health::Well;
        }
        let mut device = lock(&device);
        let start = Instant::now();
        if device.needs_check(&symptom, start) {
            let fails = |cause| format!("the canary kernel fails: {cause}");
            let checked = match symptom.unkillable {
                true => Err("a killed test process does not die".into()),
                false => job.local.canary(&self.machine.supervisor).map_err(fails),
            };
            match checked {
                Ok(()) => device.canary_passed(start..Instant::now()),
                Err(cause) => self.quarantine(job, &mut device, &symptom, cause),
            }
        }
        device.after(&symptom)
    }

    fn quarantine(
        self: &Arc<Self>,
        job: &Job,
        device: &mut DeviceHealth,
        symptom: &Symptom,
        cause: String,
    ) {
        let id = &job.lease.device;
        tracing::warn!("{id} is quarantined: {cause}");
        let mut board = self.leases.board();
        let (onset, voided) = device.fall_sick(symptom, board.neighbours(job).map(|(_, at)| at));
        board.stop_tests_since(id, onset);
        drop(board);
        self.offer.edit_withheld(|all| all.insert(id.clone(), format!("quarantined: {cause}")));
        self.leases.withdraw(Directive::Shorten, |lease| lease.device == *id);
        self.machine.spool.append([Record::Voided(voided)]);
        // The canary may well pass beside a stuck process, so give that time to go.
        let pause = if symptom.unkillable { LONGEST_PAUSE } else { Duration::ZERO };
        let (monitor, local) = (self.clone(), job.local.clone());
        std::thread::spawn(move || monitor.recover(&local, pause));
    }

    /// Runs the recovery command and the canary, ever more seldom, until the canary passes.
    fn recover(&self, local: &LocalDevice, first_pause: Duration) {
        let (id, start) = (&local.device.id, Instant::now());
        while self.leases.board().has_running(|lease| lease.device == *id) {
            if start.elapsed() > SUSPECT_PATIENCE {
                self.leases.withdraw(Directive::Stop, |lease| lease.device == *id);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        let pauses = ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times();
        for pause in [Duration::ZERO].into_iter().chain(pauses.build()) {
            self.run_recovery_command(local);
            std::thread::sleep(pause.max(first_pause));
            // A new driver is judged afresh.
            let current = self.offer.device(id).filter(|local| local.has_canary);
            if current.is_none_or(|local| local.canary(&self.machine.supervisor).is_ok()) {
                break;
            }
        }
        tracing::info!("{id} is back in service");
        lock(&self.devices).remove(id);
        self.offer.edit_withheld(|all| all.remove(id));
    }

    fn run_recovery_command(&self, local: &LocalDevice) {
        let Some((program, arguments)) = self.machine.config.recovery.split_first() else { return };
        let device = &local.device;
        let variables = [
            ("FARM_DEVICE", Some(&device.id.0)),
            ("FARM_DEVICE_UUID", device.info.uuid.as_ref()),
            ("FARM_DEVICE_PCI", device.info.pci_address.as_ref()),
        ];
        let variables =
            variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?.clone())));
        let command = CommandLine {
            program: program.clone(),
            arguments: arguments.to_vec(),
            environment: variables.collect(),
            ..CommandLine::default()
        };
        // A reset would fail the tests of other drivers on the same GPU.
        let mut paused = self.offer.devices();
        let is_gpu = device.info.device_type != DeviceType::Cpu;
        paused.retain(|other| is_gpu && other.device.hardware == device.hardware);
        let mut paused: Vec<_> = paused.iter().map(|other| other.device.id.clone()).collect();
        self.offer.edit_withheld(|all| {
            paused.retain(|id| !all.contains_key(id));
            let reason = format!("{} is being recovered", device.id);
            all.extend(paused.iter().map(|id| (id.clone(), reason.clone())));
        });
        self.leases.withdraw(Directive::Stop, |lease| paused.contains(&lease.device));
        let environment = &local.driver.environment;
        let ended = self.machine.supervisor.capture(&command, environment, false, RECOVERY_LIMIT);
        self.offer.edit_withheld(|all| all.retain(|id, _| !paused.contains(id)));
        let fault = match ended {
            Ok(captured) if captured.exit == Exit::Code(0) => return,
            Ok(captured) => captured.exit.describe(),
            Err(cause) => cause,
        };
        tracing::warn!("the recovery command failed: {fault}");
    }
}
