//! Conversions of sweeps.proto.
