//! Pushed builds, for the terminal.
