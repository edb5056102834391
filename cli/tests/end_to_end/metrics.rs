//! End-to-end tests of metrics.
