//! What every `farm` process takes from its machine: a state folder, a clock, secrets, and the
//! stamps of files.

mod folder;
mod stamp;

pub use folder::{Folder, FolderError, cannot, unless_absent, user_folder, write_private};
pub use stamp::Stamp;

use farm_model::Timestamp;
use ring::rand::{SecureRandom, SystemRandom};
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

/// The time of day, advanced by the monotonic clock so that setting the system's moves no deadline.
pub fn now() -> Timestamp {
    time_of(Instant::now())
}

/// What [`now`] gave at that instant.
pub fn time_of(instant: Instant) -> Timestamp {
    static START: LazyLock<(Timestamp, Instant)> =
        LazyLock::new(|| (SystemTime::now().into(), Instant::now()));
    START.0 + (instant - START.1)
}

/// 160 random bits in hexadecimal.
pub fn secret() -> String {
    let mut bytes = [0; 20];
    SystemRandom::new().fill(&mut bytes).expect("the kernel gives random numbers");
    farm_model::text::hex(&bytes)
}
