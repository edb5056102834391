//! The record of a coordinator's try at bringing a silent machine back.

use crate::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PowerCycle {
    /// When the agent was last seen. The tries for one silence have the same.
    pub last_seen: Timestamp,
    /// Which of those tries it is, from 1.
    pub number: u32,
    pub most_tries: u32,
    pub started_at: Timestamp,
    /// None while the command runs, and for ever if the coordinator stopped meanwhile.
    pub ended_at: Option<Timestamp>,
    /// How the command failed, if it did.
    pub fault: Option<String>,
}
