//! The commands for the web pages.

use crate::args::{Place, WebCommand};
use crate::exit::Result;

pub async fn execute(_place: &Place, command: WebCommand) -> Result {
    match command {}
}
