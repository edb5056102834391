//! How a device stands, and why it takes no work.

use crate::web::pages::Badge;
use farm_model::{AgentStatus, Device, DeviceHold, HoldKind, Timestamp};

/// Every device is in exactly one. Its row and the counts above the rows both go by this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeviceState {
    Ready,
    Busy,
    OutOfService,
    Offline,
}

impl DeviceState {
    pub const ALL: [Self; 4] = [Self::Ready, Self::Busy, Self::OutOfService, Self::Offline];

    pub fn of(agent: &AgentStatus, device: &Device, is_running: bool) -> Self {
        match device.out_of_service {
            _ if !agent.online => Self::Offline,
            Some(_) => Self::OutOfService,
            None if is_running => Self::Busy,
            None => Self::Ready,
        }
    }

    pub fn takes_work(self) -> bool {
        matches!(self, Self::Ready | Self::Busy)
    }

    pub fn badge(self) -> Badge {
        match self {
            Self::Ready => Badge::new("pass", '✓', "ready"),
            Self::Busy => Badge { words: "busy", ..Badge::RUNNING },
            Self::OutOfService => Badge::new("flake", '!', "out of service"),
            Self::Offline => Badge::new("not_run", '?', "offline"),
        }
    }
}

/// One reason for which a device takes no work.
pub struct Absence {
    pub why: String,
    /// The first release did not record when a device was drained.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

/// All must end before it takes work again.
pub fn absences(agent: &AgentStatus, device: &Device) -> Vec<Absence> {
    let has_stopped = agent.was_stopped();
    let offline = (!agent.online).then(|| {
        let why = match has_stopped {
            true => "its agent was stopped",
            false => {
                "its agent went away without notice: it died, or its machine or network is down"
            }
        };
        Absence { why: why.into(), since: Some(agent.last_seen), until: None }
    });
    let fault = fault(device).filter(|_| !has_stopped);
    let fault = fault.map(|why| Absence { why: why.clone(), since: device.out_since, until: None });
    offline
        .into_iter()
        .chain(fault)
        .chain(device.holds.iter().map(|hold| held(device, hold)))
        .collect()
}

/// Why it is out of service, unless that is a person's wish.
pub fn fault(device: &Device) -> Option<&String> {
    let held = device.holds.first().map(farm_report::hold);
    device.out_of_service.as_ref().filter(|why| Some(*why) != held.as_ref())
}

fn held(device: &Device, hold: &DeviceHold) -> Absence {
    let DeviceHold { kind, name, by, reason, since, until } = hold;
    let whole = match () {
        _ if *name == device.id.0 => "it".into(),
        _ if name == device.id.agent() => "its machine".into(),
        _ => format!("the device {name}, which has the same hardware,"),
    };
    let who = by.as_deref().unwrap_or("someone");
    let what = match kind {
        HoldKind::Drain => "drained",
        HoldKind::Reservation => "reserved",
    };
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    Absence { why: format!("{whole} was {what} by {who}{reason}"), since: *since, until: *until }
}
