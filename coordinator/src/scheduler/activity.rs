//! What each device is running.
