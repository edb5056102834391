//! The files that a team brings from other runners, and those that it writes for them.

mod cts_json;
mod importing;
mod names;
mod submissions;
mod suite_files;
