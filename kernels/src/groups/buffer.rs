//! Buffers and sub-buffers: creation, transfers, mapping and lifetime.

use super::counter::{self, Counter};
use super::prelude::*;

const LENGTH: usize = 1024;

pub fn tests() -> Vec<Test> {
    tests![
        info,
        host_data_copied_at_creation,
        use_host_pointer,
        allocate_host_pointer,
        with_properties.since(3, 0),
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
        map_for_reading,
        map_for_writing,
        map_invalidating,
        map_twice_at_once,
        migrate,
        destructor_callback,
        released_while_in_use,
        sub_buffer_info,
        sub_buffer_shares_storage,
        sub_buffer_in_kernel,
        sub_buffer_outlives_parent,
    ]
}

fn filled(t: &Bench) -> Result<(Memory, Vec<u32>)> {
    let content = t.random(LENGTH);
    Ok((t.buffer(&content)?, content))
}

fn info(t: &Bench) -> Result {
    let flags = CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
    let buffer = t.context.allocate(flags, 100)?;
    equal("CL_MEM_TYPE", CL_MEM_OBJECT_BUFFER, buffer.info(CL_MEM_TYPE).value()?)?;
    equal("CL_MEM_FLAGS", flags, buffer.info(CL_MEM_FLAGS).value()?)?;
    equal("CL_MEM_SIZE", 100usize, buffer.info(CL_MEM_SIZE).value()?)?;
    equal("CL_MEM_HOST_PTR", 0usize, buffer.info(CL_MEM_HOST_PTR).value()?)?;
    equal("CL_MEM_CONTEXT", t.context.raw() as usize, buffer.info(CL_MEM_CONTEXT).value()?)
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
    let buffer = Memory::own(create!(clCreateBuffer(
        t.context.raw(),
        CL_MEM_USE_HOST_PTR,
        4 * LENGTH,
        host.cast()
    ))?);
    equal("CL_MEM_HOST_PTR", host as usize, buffer.info(CL_MEM_HOST_PTR).value()?)?;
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

fn migrate(t: &Bench) -> Result {
    let (buffer, content) = filled(t)?;
    for flags in [0, CL_MIGRATE_MEM_OBJECT_HOST, 0] {
        enqueue!(clEnqueueMigrateMemObjects(t.queue.raw(), 1, &buffer.raw(), flags))?.wait()?;
    }
    t.expect(&buffer, &content)
}

fn destructor_callback(t: &Bench) -> Result {
    let (buffer, calls) = (t.context.allocate(CL_MEM_READ_WRITE, 64)?, Calls::new());
    for label in [1, 2, 3] {
        call!(clSetMemObjectDestructorCallback(
            buffer.raw(),
            Some(Calls::on_object),
            calls.tag(label)
        ))?;
    }
    buffer.retain()?.release()?;
    equal("callbacks while a reference is left", vec![], calls.labels())?;
    buffer.release()?;
    equal("callbacks, last registered first", vec![3, 2, 1], calls.await_labels(3)?)
}

/// No user event holds the copy back, since releasing a buffer behind one is undefined.
fn released_while_in_use(t: &Bench) -> Result {
    let ((from, content), to) = (filled(t)?, t.output::<u32>(LENGTH)?);
    let ballast = t.output::<u8>(1 << 20)?;
    (0..16u8).try_for_each(|n| t.queue.fill(&ballast, &[n], 0..1 << 20, &[]).map(drop))?;
    t.queue.copy(&from, &to, 0, 0, 4 * LENGTH)?;
    from.release()?;
    // Takes the place of the storage, if that was freed too soon.
    let _successor = filled(t)?;
    t.expect(&to, &content)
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
    equal("CL_MEM_OFFSET", 4 * span.start, child.info(CL_MEM_OFFSET).value()?)?;
    equal("CL_MEM_SIZE", 4 * span.len(), child.info(CL_MEM_SIZE).value()?)?;
    equal(
        "CL_MEM_ASSOCIATED_MEMOBJECT",
        parent.raw() as usize,
        child.info(CL_MEM_ASSOCIATED_MEMOBJECT).value()?,
    )?;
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
