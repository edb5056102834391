//! The built-in suite and the device probe: the only code that loads OpenCL.
//!
//! [`probe`], [`run`] and [`canary`] load a driver, which may crash or hang: call them only in a
//! short-lived child process whose loader sees that one driver. [`catalogue`] and
//! [`Message::parse`] are safe anywhere.

#[macro_use]
mod check;
#[macro_use]
mod cl;
#[macro_use]
mod catalogue;

mod bench;
mod feature;
mod groups;
mod message;
mod numeric;
mod pci;
mod probe;
mod runner;
mod source;
mod spirv;

pub use catalogue::{TestInfo, catalogue};
pub use message::Message;
pub use probe::{Probe, probe};
pub use runner::{CanaryReport, Selection, canary, run};
