//! End-to-end tests of sweeps.
