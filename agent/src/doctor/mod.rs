//! Explains why a machine shows no device.
