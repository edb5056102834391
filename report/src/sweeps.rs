//! Sweeps, for the terminal.
