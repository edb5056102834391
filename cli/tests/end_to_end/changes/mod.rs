//! What has changed, as every command, file and page tells it.

mod counts;
mod histories;
mod single_tests;
