//! The commands for setting up a machine.

use crate::args::{Place, SetupCommand};
use crate::exit::Result;

pub async fn execute(_place: &Place, command: SetupCommand) -> Result {
    match command {}
}
