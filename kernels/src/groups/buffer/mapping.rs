//! Mapping a buffer into the host's memory.

use super::filled;
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![map_for_reading, map_for_writing, map_invalidating, map_twice_at_once,]
}

fn map_for_reading(t: &Bench) -> Result {
    let (buffer, content) = filled(t)?;
    t.queue.map(&buffer, CL_MAP_READ, 50..700, |mapped| elements(&content[50..700], mapped))?
}

fn map_for_writing(t: &Bench) -> Result {
    let (buffer, mut expected) = filled(t)?;
    // What is mapped for writing, and not written, keeps its content.
    t.queue.map(&buffer, CL_MAP_WRITE, 50..700, |mapped| mapped[10..20].fill(3u32))?;
    expected[60..70].fill(3);
    t.expect(&buffer, &expected)
}

fn map_invalidating(t: &Bench) -> Result {
    let (buffer, mut expected) = filled(t)?;
    t.queue.map(&buffer, CL_MAP_WRITE_INVALIDATE_REGION, 50..700, |mapped| mapped.fill(3u32))?;
    expected[50..700].fill(3);
    t.expect(&buffer, &expected)
}

fn map_twice_at_once(t: &Bench) -> Result {
    let (buffer, mut expected) = filled(t)?;
    t.queue.map(&buffer, CL_MAP_WRITE, 0..100, |first| {
        first.fill(1u32);
        t.queue.map(&buffer, CL_MAP_WRITE, 100..300, |second| second.fill(2u32))
    })??;
    expected[..100].fill(1);
    expected[100..300].fill(2);
    t.expect(&buffer, &expected)
}
