//! Tells a sick device from a failing test, by a canary kernel, and brings the device back.

use crate::board::{Job, Wish};
use crate::offer::LocalDevice;
use crate::process::Supervisor;
use crate::shared::Core;
use crate::{internal, lock};
use farm_model::{AttemptId, CommandLine, DeviceType, Health, Outcome, Record};
use farm_suites::Exit;
use std::sync::Arc;
use std::time::{Duration, Instant};

const CANARY_LIMIT: Duration = Duration::from_secs(30);
/// A suite that cannot start would otherwise cost a canary for each of its tests.
const CANARY_FRESH: Duration = Duration::from_secs(1);
const RECOVERY_LIMIT: Duration = Duration::from_secs(300);
/// A test that was running when the device fell sick may be the cause. It gets this long to show it.
const SUSPECT_PATIENCE: Duration = Duration::from_secs(360);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// What is known of one device's health.
#[derive(Default)]
pub struct Chart {
    /// Failures since the canary last passed, with when each ended.
    doubtful: Vec<(AttemptId, Instant)>,
    /// How often the canary has passed since a test did. A driver that simply fails many tests is asked less.
    reassurances: u32,
    last_pass: Option<Instant>,
    /// From when to when the canary ran, the last time that it passed.
    last_canary: Option<(Instant, Instant)>,
    sick: Option<Sickness>,
}

struct Sickness {
    /// The start of the test that was alone on the hardware before the first symptom, if one was.
    suspect: Option<Instant>,
}

/// An attempt that has just ended.
pub struct Symptom {
    pub attempt: AttemptId,
    pub outcome: Outcome,
    /// As the board has it.
    pub since: Instant,
    /// Nothing more is about to run on the device, so no streak would ever show.
    pub is_last: bool,
    /// Its process could not be killed.
    pub undying: bool,
}

/// A second try with an empty cache keeps a damaged cache from condemning the device.
pub fn canary(supervisor: &Supervisor, local: &LocalDevice) -> Result<(), String> {
    let command =
        internal::device_command(&supervisor.own_program, "canary", &local.device.info, 0);
    let run = |fresh| supervisor.capture(&command, &local.driver.environment, fresh, CANARY_LIMIT);
    let first = run(false)?;
    match internal::read_answer(&first) {
        Err(_) if !matches!(first.exit, Exit::TimedOut(_)) => internal::read_answer(&run(true)?),
        answer => answer,
    }
}

impl Core {
    /// Says whether an attempt is evidence, running the canary if that is in doubt.
    pub fn examine(self: &Arc<Self>, job: &Job, symptom: Symptom) -> Health {
        let (local, ended) = (&job.local, Instant::now());
        let chart = lock(&self.charts).entry(local.device.id.clone()).or_default().clone();
        // The chart is held while the canary runs, which a pass need not wait for.
        if let (Outcome::Pass, Ok(mut chart)) = (symptom.outcome, chart.try_lock()) {
            (chart.last_pass, chart.reassurances) = (Some(ended), 0);
        }
        // A GPU that has dropped off the bus makes processes end before their first test.
        let went_wrong = symptom.outcome.is_failure() || symptom.outcome == Outcome::NotRun;
        let is_doubtful = symptom.undying || (went_wrong && local.has_canary);
        if !is_doubtful {
            return Health::Well;
        }
        let mut chart = lock(&chart);
        if chart.sick.is_none() {
            // Of many slots that have waited, one has run the canary for all.
            if chart.last_canary.is_some_and(|(start, _)| start > ended) && !symptom.undying {
                return Health::Well;
            }
            let streak = 3 << chart.reassurances.min(3);
            let can_wait = match symptom.outcome {
                Outcome::Fail => !symptom.is_last && chart.doubtful.len() + 1 < streak,
                Outcome::NotRun => {
                    chart.last_canary.is_some_and(|(_, end)| end.elapsed() < CANARY_FRESH)
                }
                _ => false,
            };
            if can_wait && !symptom.undying {
                chart.doubtful.push((symptom.attempt, ended));
                return Health::Well;
            }
            let start = Instant::now();
            let cause = match symptom.undying {
                true => "a killed test process does not die".into(),
                false => match canary(&self.supervisor, local) {
                    Err(cause) => format!("the canary kernel fails: {cause}"),
                    Ok(()) => {
                        chart.doubtful.clear();
                        chart.reassurances += 1;
                        chart.last_canary = Some((start, Instant::now()));
                        return Health::Well;
                    }
                },
            };
            self.quarantine(job, &mut chart, &symptom, ended, cause);
        }
        let suspect = chart.sick.as_ref().and_then(|sickness| sickness.suspect);
        let is_cause = symptom.outcome.is_violent() && suspect == Some(symptom.since);
        if is_cause { Health::Sickened } else { Health::Sick }
    }

    fn quarantine(
        self: &Arc<Self>,
        job: &Job,
        chart: &mut Chart,
        symptom: &Symptom,
        ended: Instant,
        cause: String,
    ) {
        let (local, id) = (job.local.clone(), &job.local.device.id);
        tracing::warn!("{id} is quarantined: {cause}");
        let failures = chart.doubtful.iter().map(|(_, end)| *end);
        let onset = failures.filter(|end| Some(*end) > chart.last_pass).min().unwrap_or(ended);
        let mut board = lock(&self.board);
        let others = board.on_hardware(job.hardware()).filter(|a| a.job.lease.id != job.lease.id);
        let starts = others.map(|active| active.since).chain([symptom.since]);
        let earlier: Vec<_> = starts.filter(|since| *since < onset).collect();
        let suspect = earlier.first().copied().filter(|_| earlier.len() == 1);
        let on_device = board.running.values_mut().filter(|active| active.job.lease.device == *id);
        on_device
            .filter(|active| active.since >= onset)
            .for_each(|active| active.wish = Wish::Stop);
        drop(board);
        chart.sick =
            Some(Sickness { suspect: if symptom.undying { Some(symptom.since) } else { suspect } });
        lock(&self.quarantined).insert(id.clone(), format!("quarantined: {cause}"));
        self.publish();
        self.withdraw(Wish::Shorten, |lease| lease.device == *id);
        self.spool.append([Record::Voided(chart.doubtful.drain(..).map(|(id, _)| id).collect())]);
        // The canary may well pass beside a stuck process, so give that time to go.
        let pause = if symptom.undying { LONGEST_PAUSE } else { Duration::ZERO };
        let core = self.clone();
        std::thread::spawn(move || core.nurse(&local, pause));
    }

    /// Runs the recovery command and the canary, ever more seldom, until the canary passes.
    fn nurse(self: &Arc<Self>, local: &LocalDevice, mut pause: Duration) {
        let id = &local.device.id;
        let start = Instant::now();
        while lock(&self.board).running.values().any(|active| active.job.lease.device == *id) {
            if start.elapsed() > SUSPECT_PATIENCE {
                self.withdraw(Wish::Stop, |lease| lease.device == *id);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        loop {
            self.recover(local);
            std::thread::sleep(pause);
            // A new driver is judged afresh.
            let Some(local) = self.device(id).filter(|local| local.has_canary) else {
                break;
            };
            if canary(&self.supervisor, &local).is_ok() {
                break;
            }
            pause = (pause * 2).clamp(Duration::from_secs(1), LONGEST_PAUSE);
        }
        tracing::info!("{id} is back in service");
        lock(&self.charts).remove(id);
        lock(&self.quarantined).remove(id);
        self.publish();
    }

    fn recover(self: &Arc<Self>, local: &LocalDevice) {
        let Some((program, arguments)) = self.config.recovery.split_first() else { return };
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
        let shares = |other: &&Arc<LocalDevice>| {
            other.device.hardware == device.hardware && device.info.device_type != DeviceType::Cpu
        };
        let mut held: Vec<_> =
            self.devices().iter().filter(shares).map(|other| other.device.id.clone()).collect();
        let mut quarantined = lock(&self.quarantined);
        held.retain(|id| !quarantined.contains_key(id));
        quarantined.extend(
            held.iter().map(|id| (id.clone(), format!("{} is being recovered", device.id))),
        );
        drop(quarantined);
        self.publish();
        self.withdraw(Wish::Stop, |lease| held.contains(&lease.device));
        let recovered =
            self.supervisor.capture(&command, &local.driver.environment, false, RECOVERY_LIMIT);
        lock(&self.quarantined).retain(|id, _| !held.contains(id));
        self.publish();
        match recovered {
            Ok(captured) if captured.exit == Exit::Code(0) => {}
            Ok(captured) => {
                tracing::warn!("the recovery command failed: {}", captured.exit.describe())
            }
            Err(cause) => tracing::warn!("the recovery command failed: {cause}"),
        }
    }
}
