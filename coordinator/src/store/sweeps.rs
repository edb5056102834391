//! Sweeps in the database.
