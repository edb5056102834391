//! Pushed drivers and suites as files addressed by content.
