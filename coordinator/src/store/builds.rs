//! Builds in the database.
