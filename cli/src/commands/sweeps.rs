//! The commands for sweeps and retention.

use crate::args::{Place, SweepCommand};
use crate::exit::Result;

pub async fn execute(_place: &Place, command: SweepCommand) -> Result {
    match command {}
}
