//! Runs the canary when it is due, quarantines a sick device, and brings it back.

use super::{DeviceHealth, Symptom};
use crate::board::{Directive, Job};
use crate::drivers::CanaryFault;
use crate::leases::Leases;
use crate::lock;
use crate::machine::Machine;
use crate::offer::{LocalDevice, Offer};
use backon::{BackoffBuilder, ExponentialBuilder};
use farm_model::{AttemptId, CommandLine, Device, DeviceId, DeviceType, Health, Outcome, Record};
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

    fn health_of(&self, local: &LocalDevice) -> Arc<Mutex<DeviceHealth>> {
        let new = || Arc::new(Mutex::new(DeviceHealth::found_well(local.well_at)));
        lock(&self.devices).entry(local.device.id.clone()).or_insert_with(new).clone()
    }

    /// Says whether an attempt is evidence, running the canary if that is in doubt. None if the
    /// driver's devices have changed places, so that it may have run on another.
    pub fn examine(self: &Arc<Self>, job: &Job, symptom: Symptom) -> Option<Health> {
        let device = self.health_of(&job.local);
        // A GPU that has dropped off the bus makes processes end before their first test.
        let went_wrong = symptom.outcome == Outcome::NotRun
            || (symptom.outcome.is_failure() && job.local.has_canary);
        if !(went_wrong || symptom.unkillable) {
            // It need not wait for a canary.
            _ = device
                .try_lock()
                .map(|mut device| device.test_ended(symptom.outcome, symptom.ran.end));
            return Some(Health::Well);
        }
        let mut device = lock(&device);
        let is_telling = symptom.unkillable || !job.local.driver.has_changed();
        if is_telling && device.needs_check(&symptom, Instant::now()) {
            self.check(job, &mut device, &symptom);
        }
        (device.is_sick || !job.local.driver.has_changed()).then(|| device.after(&symptom))
    }

    /// Runs the canary before a job, so that a sickness after its test can only be that test's doing.
    pub fn check_first(self: &Arc<Self>, job: &Job) {
        let (device, now) = (self.health_of(&job.local), Instant::now());
        let mut device = lock(&device);
        let (attempt, outcome) = (AttemptId::default(), Outcome::NotRun);
        let nothing = Symptom { attempt, outcome, ran: now..now, is_last: true, unkillable: false };
        if job.local.has_canary && !device.is_sick {
            self.check(job, &mut device, &nothing);
            device.untouched_since = Some(Instant::now());
        }
    }

    fn check(self: &Arc<Self>, job: &Job, device: &mut DeviceHealth, symptom: &Symptom) {
        let (LocalDevice { driver, device: Device { info, .. }, has_canary, .. }, start) =
            (&*job.local, Instant::now());
        let supervisor = &self.machine.supervisor;
        if symptom.unkillable {
            return self.quarantine(
                job,
                device,
                symptom,
                "a killed test process does not die".into(),
            );
        }
        let fault = match has_canary.then(|| driver.canary(supervisor, info)) {
            Some(Ok(())) => return device.canary_passed(start..Instant::now()),
            Some(Err(CanaryFault::Failed(_))) if self.is_well_as_installed(&job.local) => {
                return device.canary_passed(start..Instant::now());
            }
            canary => canary.and_then(Result::err),
        };
        let may_have_moved = matches!(fault, None | Some(CanaryFault::Misplaced(_)));
        let moved = may_have_moved.then(|| driver.moved_devices(supervisor)).flatten();
        if moved.is_some() {
            tracing::warn!(
                "the devices of the driver {} have changed places",
                driver.declared.name
            );
            self.machine.spool.append([Record::Voided(device.take_doubtful())]);
        }
        match fault {
            _ if moved.iter().flatten().any(|now| now.is_same_hardware(info)) => {}
            Some(cause) => {
                self.quarantine(job, device, symptom, format!("the canary kernel fails: {cause}"))
            }
            None => device.canary_passed(start..Instant::now()),
        }
    }

    /// A pushed driver or a variant that fails the canary at times is at fault itself, if the same
    /// device passes it under the installed driver.
    fn is_well_as_installed(&self, trial: &LocalDevice) -> bool {
        let installed = trial.device.stands_for.as_ref().and_then(|id| self.offer.device(id));
        installed.filter(|local| local.has_canary).is_some_and(|local| {
            local.driver.canary(&self.machine.supervisor, &local.device.info).is_ok()
        })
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
            if let Some(health) = self.recovered(local) {
                tracing::info!("{id} is back in service");
                lock(&self.devices).insert(id.clone(), Arc::new(Mutex::new(health)));
                return self.offer.edit_withheld(|all| all.remove(id));
            }
        }
    }

    /// What is known of a device that was sick, if it is so no longer.
    fn recovered(&self, was: &LocalDevice) -> Option<DeviceHealth> {
        let (id, supervisor) = (&was.device.id, &self.machine.supervisor);
        self.offer.refresh(false);
        // A new driver is judged afresh.
        let driver = match self.offer.device(id) {
            Some(local) if !local.has_canary => return Some(DeviceHealth::default()),
            Some(local) => match local.driver.canary(supervisor, &local.device.info) {
                Ok(()) => return Some(DeviceHealth::found_well(Some(Instant::now()))),
                Err(CanaryFault::Misplaced(_)) => local.driver.clone(),
                Err(_) => return None,
            },
            // It has dropped off its bus, and may come back.
            None => {
                match self.offer.driver(&was.driver.declared).filter(|_| !was.driver.is_replaced())
                {
                    Some(driver) => driver,
                    None => return Some(DeviceHealth::default()),
                }
            }
        };
        driver.moved_devices(supervisor);
        None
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
