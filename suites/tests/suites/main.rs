//! Drives each adapter through its public interface, against real processes where it can.

mod command;
mod ctest;
mod cts_faults;
mod cts_folder;
mod cts_lists;
mod cts_output;
mod cts_rows;
mod cts_untested;
mod fixture;
mod gtest;
mod hiding;
mod piglit;
mod properties;
mod pytest;
