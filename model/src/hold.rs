//! Drains and reservations: a person keeps work from an agent or a device.

use crate::Timestamp;
use serde::{Deserialize, Serialize};

words! {
    #[derive(Default)]
    HoldKind {
        /// Until it is resumed.
        #[default]
        Drain,
        /// For a time, and with all that shares its hardware.
        Reservation,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceHold {
    pub kind: HoldKind,
    /// An agent's name or a device's id.
    pub name: String,
    /// The name of the token that asked for it.
    pub by: Option<String>,
    pub reason: Option<String>,
    /// The first release did not record it.
    pub since: Option<Timestamp>,
    /// When a reservation ends by itself.
    pub until: Option<Timestamp>,
}
