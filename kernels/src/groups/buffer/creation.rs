//! The ways to make a buffer, and what it then reports.

use super::{LENGTH, filled};
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        info,
        host_data_copied_at_creation,
        use_host_pointer,
        allocate_host_pointer,
        with_properties.since(3, 0),
    ]
}

fn info(t: &Bench) -> Result {
    let flags = CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
    let buffer = t.context.allocate(flags, 100)?;
    reports!(buffer, CL_MEM_TYPE, CL_MEM_OBJECT_BUFFER)?;
    reports!(buffer, CL_MEM_FLAGS, flags)?;
    reports!(buffer, CL_MEM_SIZE, 100usize)?;
    reports!(buffer, CL_MEM_HOST_PTR, 0usize)?;
    reports!(buffer, CL_MEM_CONTEXT, t.context.raw() as usize)
}

fn host_data_copied_at_creation(t: &Bench) -> Result {
    let (buffer, mut content) = filled(t)?;
    let expected = content.clone();
    std::hint::black_box(&mut content).fill(0);
    t.expect(&buffer, &expected)
}

fn use_host_pointer(t: &Bench) -> Result {
    // Never freed, since the driver may use it until some time after the release.
    let host = t.random::<u32>(LENGTH).leak();
    let (mut expected, host) = (host.to_vec(), host.as_mut_ptr());
    let buffer = t.context.buffer_from(CL_MEM_USE_HOST_PTR, 4 * LENGTH, host.cast())?;
    reports!(buffer, CL_MEM_HOST_PTR, host as usize)?;
    t.queue.fill(&buffer, &[7u32], 20..30, &[])?;
    expected[20..30].fill(7);
    t.queue.map(&buffer, CL_MAP_READ, 16..LENGTH, |mapped: &mut [u32]| {
        equal("the mapped pointer", host.wrapping_add(16), mapped.as_mut_ptr())?;
        elements(&expected[16..], mapped)
    })?
}

fn allocate_host_pointer(t: &Bench) -> Result {
    let content = t.random::<u32>(LENGTH);
    t.expect(&t.context.buffer(CL_MEM_ALLOC_HOST_PTR, &content)?, &content)
}

fn with_properties(t: &Bench) -> Result {
    let buffer = create!(clCreateBufferWithProperties(
        t.context.raw(),
        [0].as_ptr(),
        CL_MEM_READ_WRITE,
        64,
        null_mut()
    ));
    equal("CL_MEM_PROPERTIES", vec![0u64], Memory::own(buffer?).info(CL_MEM_PROPERTIES).list()?)
}
