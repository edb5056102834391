//! Tells when an agent has had no work for a while.
