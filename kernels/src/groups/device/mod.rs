//! What a platform and a device say of themselves, against the specification's forms and minimums.

/// Pairs a query with its name, for messages.
macro_rules! each {
    ($($query:ident: $value:expr),* $(,)?) => { [$((stringify!($query), $query, $value)),*] };
}

mod capabilities;
mod description;
mod identifiers;
mod limits;
mod partition;

use super::prelude::*;

pub fn tests() -> Vec<Test> {
    [
        description::tests(),
        limits::tests(),
        capabilities::tests(),
        identifiers::tests(),
        partition::tests(),
    ]
    .concat()
}

/// Reads a `cl_version`.
fn unpack(version: u32) -> Version {
    (version >> 22, version >> 12 & 0x3ff)
}
