//! Sweeps: stored run specifications with a schedule.
