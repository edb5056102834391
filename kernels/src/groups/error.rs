//! Calls that break one rule, and the error that the specification names for it.

use super::counter::{self, Counter, LENGTH};
use super::prelude::*;

/// No query, property or flag has this value.
const UNKNOWN: u32 = 0x7fff_fff0;

pub fn tests() -> Vec<Test> {
    tests![
        unknown_query,
        answer_does_not_fit,
        device_type,
        context_properties,
        queue_properties,
        buffer_size,
        buffer_flags,
        buffer_host_pointer,
        sub_buffer_region,
        sub_buffer_alignment,
        sub_buffer_access,
        transfer_out_of_bounds,
        host_access,
        copy_overlap,
        fill_pattern,
        foreign_context,
        wait_list,
        user_event_status,
        event_callback,
        program_not_built,
        build_options,
        rebuild_with_kernels,
        kernel_name,
        argument_index,
        argument_size,
        arguments_not_set,
        work_dimensions,
        work_group_size,
    ]
}

fn unknown_query(t: &Bench) -> Result {
    let (buffer, event) = (t.output::<u32>(1)?, t.queue.marker(&[])?);
    let queries = [
        ("platform", t.device.platform_info(UNKNOWN)),
        ("device", t.device.info(UNKNOWN)),
        ("context", t.context.info(UNKNOWN)),
        ("queue", t.queue.info(UNKNOWN)),
        ("buffer", buffer.info(UNKNOWN)),
        ("event", event.info(UNKNOWN)),
    ];
    queries.iter().try_for_each(|(object, query)| {
        refused(&format!("an unknown {object} query"), query.size(), CL_INVALID_VALUE)
    })
}

fn answer_does_not_fit(t: &Bench) -> Result {
    let buffer = t.output::<u32>(1)?;
    let queries = [
        ("platform", t.device.platform_info(CL_PLATFORM_VERSION)),
        ("device", t.device.info(CL_DEVICE_TYPE)),
        ("context", t.context.info(CL_CONTEXT_DEVICES)),
        ("queue", t.queue.info(CL_QUEUE_PROPERTIES)),
        ("buffer", buffer.info(CL_MEM_SIZE)),
    ];
    // The rest is for a driver that writes regardless.
    let mut room = [0u8; 1024];
    queries.iter().try_for_each(|(object, query)| {
        refused(
            &format!("one byte for a {object} query"),
            query.fill(&mut room[..1]),
            CL_INVALID_VALUE,
        )
    })
}

fn device_type(t: &Bench) -> Result {
    let mut count = 0;
    let listed = call!(clGetDeviceIDs(t.device.platform, 0, 0, null_mut(), &mut count));
    refused("a device type of 0", listed, CL_INVALID_DEVICE_TYPE)
}

fn context_properties(t: &Bench) -> Result {
    let platform = t.device.platform as isize;
    let with =
        |name, value| t.device.context_with(&[CL_CONTEXT_PLATFORM, platform, name, value, 0]);
    refused("an unknown property", with(UNKNOWN as isize, 1), CL_INVALID_PROPERTY)?;
    refused("a repeated property", with(CL_CONTEXT_PLATFORM, platform), CL_INVALID_PROPERTY)
}

fn queue_properties(t: &Bench) -> Result {
    refused_with_any(
        "an unknown property",
        t.new_queue(1 << 20),
        &[CL_INVALID_VALUE, CL_INVALID_QUEUE_PROPERTIES],
    )
}

fn buffer_size(t: &Bench) -> Result {
    refused("a buffer of 0 bytes", t.context.allocate(CL_MEM_READ_WRITE, 0), CL_INVALID_BUFFER_SIZE)
}

fn buffer_flags(t: &Bench) -> Result {
    let with = |flags| t.context.allocate(flags, 64);
    refused(
        "read-only and write-only",
        with(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY),
        CL_INVALID_VALUE,
    )?;
    refused(
        "two kinds of host access",
        with(CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS),
        CL_INVALID_VALUE,
    )
}

fn buffer_host_pointer(t: &Bench) -> Result {
    refused(
        "copying from NULL",
        t.context.allocate(CL_MEM_COPY_HOST_PTR, 64),
        CL_INVALID_HOST_PTR,
    )?;
    let mut host = [0u8; 64];
    let unasked = t.context.buffer_from(CL_MEM_READ_WRITE, 64, host.as_mut_ptr().cast());
    refused("a pointer that no flag asks for", unasked, CL_INVALID_HOST_PTR)
}

fn sub_buffer_region(t: &Bench) -> Result {
    let parent = t.output::<u8>(256)?;
    refused("a region beyond the parent", parent.sub_buffer(0, 0, 257), CL_INVALID_VALUE)?;
    refused(
        "a sub-buffer of a sub-buffer",
        parent.sub_buffer(0, 0, 128)?.sub_buffer(0, 0, 64),
        CL_INVALID_MEM_OBJECT,
    )?;
    let empty = parent.sub_buffer(0, 0, 0);
    refused_preferably("an empty region", empty, CL_INVALID_BUFFER_SIZE, CL_INVALID_VALUE)
}

fn sub_buffer_alignment(t: &Bench) -> Result {
    refused(
        "an origin of 1",
        t.output::<u8>(256)?.sub_buffer(0, 1, 64),
        CL_MISALIGNED_SUB_BUFFER_OFFSET,
    )
}

fn sub_buffer_access(t: &Bench) -> Result {
    let parent = t.context.allocate(CL_MEM_READ_ONLY, 256)?;
    refused(
        "writing to part of a read-only buffer",
        parent.sub_buffer(CL_MEM_WRITE_ONLY, 0, 64),
        CL_INVALID_VALUE,
    )
}

fn transfer_out_of_bounds(t: &Bench) -> Result {
    let (buffer, larger) = (t.output::<u8>(60)?, t.output::<u8>(128)?);
    refused("reading past the end", t.queue.read::<u8>(&buffer, 1, 60), CL_INVALID_VALUE)?;
    refused("writing past the end", t.queue.write(&buffer, 60, &[0u8]), CL_INVALID_VALUE)?;
    refused("copying past the end", t.queue.copy(&buffer, &larger, 0, 0, 61), CL_INVALID_VALUE)?;
    refused(
        "mapping past the end",
        t.queue.map(&buffer, CL_MAP_READ, 1..61, |_: &mut [u8]| ()),
        CL_INVALID_VALUE,
    )
}

fn host_access(t: &Bench) -> Result {
    let with = |flags| t.context.allocate(flags, 64);
    let (write_only, read_only) = (with(CL_MEM_HOST_WRITE_ONLY)?, with(CL_MEM_HOST_READ_ONLY)?);
    refused(
        "reading what the host may only write",
        t.queue.read::<u8>(&write_only, 0, 4),
        CL_INVALID_OPERATION,
    )?;
    refused(
        "writing what the host may only read",
        t.queue.write(&read_only, 0, &[0u8]),
        CL_INVALID_OPERATION,
    )?;
    let mapped = t.queue.map(&with(CL_MEM_HOST_NO_ACCESS)?, CL_MAP_READ, 0..4, |_: &mut [u8]| ());
    refused("mapping what the host may not access", mapped, CL_INVALID_OPERATION)
}

fn copy_overlap(t: &Bench) -> Result {
    let buffer = t.output::<u8>(64)?;
    refused("overlapping regions", t.queue.copy(&buffer, &buffer, 0, 15, 16), CL_MEM_COPY_OVERLAP)
}

fn fill_pattern(t: &Bench) -> Result {
    let buffer = t.output::<u8>(96)?;
    refused(
        "a pattern of 3 bytes",
        t.queue.fill(&buffer, &[0u8; 3], 0..12, &[]),
        CL_INVALID_VALUE,
    )?;
    refused(
        "an offset inside a pattern",
        t.queue.fill(&buffer, &[0u8; 4], 2..10, &[]),
        CL_INVALID_VALUE,
    )
}

fn foreign_context(t: &Bench) -> Result {
    let other = t.on(t.device)?;
    refused(
        "another context's buffer",
        t.queue.read::<u8>(&other.output::<u8>(4)?, 0, 4),
        CL_INVALID_CONTEXT,
    )?;
    let event = other.queue.marker(&[])?;
    event.wait()?;
    refused(
        "another context's event",
        t.queue.fill(&t.output::<u8>(4)?, &[0u8], 0..4, &[&event]),
        CL_INVALID_CONTEXT,
    )
}

fn wait_list(t: &Bench) -> Result {
    let (buffer, event) = (t.output::<u8>(8)?, t.queue.marker(&[])?);
    let copy = |count, list| {
        call!(clEnqueueCopyBuffer(
            t.queue.raw(),
            buffer.raw(),
            buffer.raw(),
            0,
            4,
            4,
            count,
            list,
            null_mut()
        ))
    };
    refused("a count without a list", copy(1, null()), CL_INVALID_EVENT_WAIT_LIST)?;
    refused("a list without a count", copy(0, &event.raw()), CL_INVALID_EVENT_WAIT_LIST)
}

fn user_event_status(t: &Bench) -> Result {
    let gate = Gate::new(&t.context)?;
    refused("setting CL_RUNNING", gate.set(CL_RUNNING), CL_INVALID_VALUE)?;
    gate.open()?;
    refused("setting the status twice", gate.open(), CL_INVALID_OPERATION)
}

fn event_callback(t: &Bench) -> Result {
    let event = t.queue.marker(&[])?;
    let set = call!(clSetEventCallback(
        event.raw(),
        CL_QUEUED,
        Some(Calls::on_event),
        Calls::new().tag(0)
    ));
    refused("a callback for CL_QUEUED", set, CL_INVALID_VALUE)
}

fn program_not_built(t: &Bench) -> Result {
    refused_preferably(
        "a kernel of an unbuilt program",
        t.unbuilt(&counter::source())?.kernel("test"),
        CL_INVALID_PROGRAM_EXECUTABLE,
        CL_INVALID_KERNEL_NAME,
    )
}

fn build_options(t: &Bench) -> Result {
    refused_preferably(
        "an unknown option",
        t.unbuilt(&counter::source())?.build(t.device, "-cl-no-such-option"),
        CL_INVALID_BUILD_OPTIONS,
        CL_BUILD_PROGRAM_FAILURE,
    )
}

fn rebuild_with_kernels(t: &Bench) -> Result {
    let program = t.program(&counter::source())?;
    let _kernel = program.kernel("test")?;
    refused(
        "building a program that has a kernel",
        program.build(t.device, ""),
        CL_INVALID_OPERATION,
    )
}

fn kernel_name(t: &Bench) -> Result {
    refused(
        "an unknown name",
        t.program(&counter::source())?.kernel("absent"),
        CL_INVALID_KERNEL_NAME,
    )
}

fn argument_index(t: &Bench) -> Result {
    refused(
        "a third argument of two",
        t.kernel(&counter::source())?.set(2, &0u32),
        CL_INVALID_ARG_INDEX,
    )
}

fn argument_size(t: &Bench) -> Result {
    let kernel = t.kernel(&counter::source())?;
    refused("two bytes for a uint", kernel.set(1, &0u16), CL_INVALID_ARG_SIZE)
}

fn arguments_not_set(t: &Bench) -> Result {
    let (kernel, buffer) = (t.kernel(&counter::source())?, t.output::<u32>(LENGTH)?);
    kernel.set(0, &buffer)?;
    refused(
        "an argument that is not set",
        t.queue.launch(&kernel, &Range::items(LENGTH), &[]),
        CL_INVALID_KERNEL_ARGS,
    )
}

fn work_dimensions(t: &Bench) -> Result {
    let counter = Counter::new(t)?;
    let most = t.device.info(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS).number()? as usize;
    let range = Range { global: vec![1; most + 1], ..Range::default() };
    refused(
        "one dimension too many",
        t.queue.launch(&counter.kernel, &range, &[]),
        CL_INVALID_WORK_DIMENSION,
    )
}

fn work_group_size(t: &Bench) -> Result {
    let counter = Counter::new(t)?;
    let size = t.device.info(CL_DEVICE_MAX_WORK_GROUP_SIZE).number()? as usize + 1;
    let room = t.output::<u32>(size)?;
    counter.kernel.set(0, &room)?;
    let launch = |items, size| t.queue.launch(&counter.kernel, &Range::grouped(items, size), &[]);
    refused_with_any(
        "a work-group over the limit",
        launch(size, size),
        &[CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE],
    )?;
    // The kernel is OpenCL C 1.x, whose work-groups are always uniform.
    require!(size > 2, "the device's work-groups have one work-item");
    refused("a work-group that does not divide the range", launch(3, 2), CL_INVALID_WORK_GROUP_SIZE)
}
