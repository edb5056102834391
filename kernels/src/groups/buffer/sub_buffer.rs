//! Sub-buffers, and the storage that they share with their parent.

use crate::groups::counter::{self, Counter};
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        sub_buffer_info,
        sub_buffer_shares_storage,
        sub_buffer_in_kernel,
        sub_buffer_outlives_parent,
    ]
}

/// A sub-buffer as long as a counter, at the first aligned offset after 0.
struct Nested {
    parent: Memory,
    child: Memory,
    content: Vec<u32>,
    span: std::ops::Range<usize>,
}

impl Nested {
    fn new(t: &Bench) -> Result<Self> {
        let start = t.device.info(CL_DEVICE_MEM_BASE_ADDR_ALIGN).number()? as usize / 32;
        let content = t.random(start + 2 * counter::LENGTH);
        let parent = t.buffer(&content)?;
        let child = parent.sub_buffer(0, 4 * start, 4 * counter::LENGTH)?;
        Ok(Self { parent, child, content, span: start..start + counter::LENGTH })
    }
}

fn sub_buffer_info(t: &Bench) -> Result {
    let Nested { parent, child, span, .. } = Nested::new(t)?;
    reports!(child, CL_MEM_OFFSET, 4 * span.start)?;
    reports!(child, CL_MEM_SIZE, 4 * span.len())?;
    reports!(child, CL_MEM_ASSOCIATED_MEMOBJECT, parent.raw() as usize)?;
    equal(
        "inherited flags",
        CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
        child.info(CL_MEM_FLAGS).value()?,
    )
}

fn sub_buffer_shares_storage(t: &Bench) -> Result {
    let Nested { parent, child, mut content, span } = Nested::new(t)?;
    t.queue.write(&child, 2, &[1u32, 2])?;
    t.queue.write(&parent, span.start + 9, &[3u32])?;
    content[span.start + 2..][..2].copy_from_slice(&[1, 2]);
    content[span.start + 9] = 3;
    within("the parent", t.expect(&parent, &content))?;
    within("the sub-buffer", t.expect(&child, &content[span]))
}

fn sub_buffer_in_kernel(t: &Bench) -> Result {
    let Nested { parent, child, mut content, span } = Nested::new(t)?;
    let counter = Counter::new(t)?;
    t.queue.write(&child, 0, &counter.after(&[]))?;
    counter.kernel.set(0, &child)?;
    counter.step(&t.queue, 5, &[])?;
    content[span].copy_from_slice(&counter.after(&[5]));
    t.expect(&parent, &content)
}

fn sub_buffer_outlives_parent(t: &Bench) -> Result {
    let Nested { parent, child, content, span } = Nested::new(t)?;
    parent.release()?;
    t.expect(&child, &content[span])
}
