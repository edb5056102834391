//! The commands for pushed builds.

use crate::args::{BuildCommand, Place};
use crate::exit::Result;

pub async fn execute(_place: &Place, command: BuildCommand) -> Result {
    match command {}
}
