//! Pushed drivers and suites.
