//! Conversions of builds.proto.
