//! Reads, writes, copies and fills, of runs and of rectangles.

use super::{LENGTH, filled};
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        write_at_offset,
        read_at_offset,
        read_without_blocking,
        large_transfer,
        copy,
        copy_within,
        fill,
        read_rectangle,
        write_rectangle,
        copy_rectangle,
    ]
}

fn write_at_offset(t: &Bench) -> Result {
    let (mut expected, patch) = (t.random::<u8>(LENGTH), t.random::<u8>(301));
    let buffer = t.buffer(&expected)?;
    t.queue.write(&buffer, 13, &patch)?;
    expected[13..314].copy_from_slice(&patch);
    t.expect(&buffer, &expected)
}

fn read_at_offset(t: &Bench) -> Result {
    let content = t.random::<u8>(LENGTH);
    elements(&content[77..500], &t.queue.read(&t.buffer(&content)?, 77, 423)?)
}

fn read_without_blocking(t: &Bench) -> Result {
    let (buffer, content) = filled(t)?;
    // Never freed, since after a failed wait the driver may still write to it.
    let host = vec![SENTINEL; LENGTH].leak();
    let target = host.as_mut_ptr().cast();
    enqueue!(clEnqueueReadBuffer(
        t.queue.raw(),
        buffer.raw(),
        CL_NON_BLOCKING,
        0,
        4 * LENGTH,
        target
    ))?
    .wait()?;
    elements(&content, host)
}

fn large_transfer(t: &Bench) -> Result {
    let most = t.device.info(CL_DEVICE_MAX_MEM_ALLOC_SIZE).number()?.min(8 << 20) as usize;
    let content = t.random::<u64>(most / 8 - 1);
    let buffer = t.context.allocate(CL_MEM_READ_WRITE, size_of_val(&content[..]))?;
    t.queue.write(&buffer, 0, &content)?;
    t.expect(&buffer, &content)
}

fn copy(t: &Bench) -> Result {
    let ((from, source), (to, mut expected)) = (filled(t)?, filled(t)?);
    t.queue.copy(&from, &to, 4 * 5, 4 * 100, 4 * 333)?;
    expected[100..433].copy_from_slice(&source[5..338]);
    t.expect(&to, &expected)
}

fn copy_within(t: &Bench) -> Result {
    let (buffer, mut expected) = filled(t)?;
    t.queue.copy(&buffer, &buffer, 0, 4 * 200, 4 * 200)?;
    expected.copy_within(0..200, 200);
    t.expect(&buffer, &expected)
}

fn fill(t: &Bench) -> Result {
    for size in [1, 2, 4, 8, 16, 32, 64, 128] {
        let (mut expected, pattern) = (t.random::<u8>(LENGTH), t.random::<u8>(size));
        let buffer = t.buffer(&expected)?;
        t.queue.fill(&buffer, &pattern, size..6 * size, &[])?;
        expected[size..6 * size].copy_from_slice(&pattern.repeat(5));
        within(format!("a pattern of {size} bytes"), t.expect(&buffer, &expected))?;
    }
    Ok(())
}

/// Where a box of `REGION` bytes lies in linear memory.
struct Layout {
    origin: [usize; 3],
    row: usize,
    slice: usize,
}

const REGION: [usize; 3] = [7, 5, 3];
const FROM: Layout = Layout { origin: [3, 2, 1], row: 16, slice: 160 };
const TO: Layout = Layout { origin: [1, 4, 2], row: 12, slice: 120 };

impl Layout {
    fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let [x, y, z] = self.origin;
        let starts = (z..z + REGION[2])
            .flat_map(move |z| (y..y + REGION[1]).map(move |y| z * self.slice + y * self.row + x));
        starts.map(|start| start..start + REGION[0])
    }
}

/// A source, a destination, and what the destination holds once the box is copied.
fn rectangle(t: &Bench) -> [Vec<u8>; 3] {
    let (source, before) = (t.random::<u8>(LENGTH), t.random::<u8>(LENGTH));
    let mut after = before.clone();
    FROM.rows().zip(TO.rows()).for_each(|(from, to)| after[to].copy_from_slice(&source[from]));
    [source, before, after]
}

fn read_rectangle(t: &Bench) -> Result {
    let [source, mut host, expected] = rectangle(t);
    let buffer = t.buffer(&source)?;
    enqueue!(clEnqueueReadBufferRect(
        t.queue.raw(),
        buffer.raw(),
        CL_BLOCKING,
        FROM.origin.as_ptr(),
        TO.origin.as_ptr(),
        REGION.as_ptr(),
        FROM.row,
        FROM.slice,
        TO.row,
        TO.slice,
        host.as_mut_ptr().cast(),
    ))?;
    elements(&expected, &host)
}

fn write_rectangle(t: &Bench) -> Result {
    let [host, before, expected] = rectangle(t);
    let buffer = t.buffer(&before)?;
    enqueue!(clEnqueueWriteBufferRect(
        t.queue.raw(),
        buffer.raw(),
        CL_BLOCKING,
        TO.origin.as_ptr(),
        FROM.origin.as_ptr(),
        REGION.as_ptr(),
        TO.row,
        TO.slice,
        FROM.row,
        FROM.slice,
        host.as_ptr().cast(),
    ))?;
    t.expect(&buffer, &expected)
}

fn copy_rectangle(t: &Bench) -> Result {
    let [source, before, expected] = rectangle(t);
    let (from, to) = (t.buffer(&source)?, t.buffer(&before)?);
    enqueue!(clEnqueueCopyBufferRect(
        t.queue.raw(),
        from.raw(),
        to.raw(),
        FROM.origin.as_ptr(),
        TO.origin.as_ptr(),
        REGION.as_ptr(),
        FROM.row,
        FROM.slice,
        TO.row,
        TO.slice,
    ))?;
    t.expect(&to, &expected)
}
