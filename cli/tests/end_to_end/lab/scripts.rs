//! Parts of scripts for the stand-in that plays the CTS's binaries.

/// A script of `count` tests, `t0000` and on, that all do the same.
pub fn many(count: usize, actions: &str) -> String {
    (0..count).map(|number| format!("t{number:04}: {actions}\n")).collect()
}

/// An action that prints a log too large for the database, however it is compressed.
pub fn noise() -> String {
    format!(
        "say {}",
        std::iter::repeat_with(fastrand::alphanumeric).take(200_000).collect::<String>()
    )
}
