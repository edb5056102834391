//! The files that a team brings from other runners, and those that it writes for them.

mod names;
