//! Buffers and sub-buffers.

mod creation;
mod mapping;
mod storage;
mod sub_buffer;
mod transfer;

use super::prelude::*;

const LENGTH: usize = 1024;

pub fn tests() -> Vec<Test> {
    [creation::tests(), transfer::tests(), mapping::tests(), storage::tests(), sub_buffer::tests()]
        .concat()
}

fn filled(t: &Bench) -> Result<(Memory, Vec<u32>)> {
    let content = t.random(LENGTH);
    Ok((t.buffer(&content)?, content))
}
