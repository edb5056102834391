//! Tokens, TLS, limits, and what agents and runs may ask of each other.

mod agents;
mod limits;
mod tls;
mod tokens;

use farm_proto::{Connection, FarmUrl};

fn connect(url: &FarmUrl) -> Connection {
    Connection::new(url).unwrap()
}
