//! Events, their callbacks, and the order of commands within and between queues.

use super::counter::{Counter, LENGTH};
use super::prelude::*;
use crate::feature::OUT_OF_ORDER;
use std::ffi::c_void;

/// How long a command that must wait is given to show that it does not.
const GRACE: Duration = Duration::from_millis(50);

pub fn tests() -> Vec<Test> {
    tests![
        info,
        command_types,
        finish_completes_all,
        wait_for_several,
        in_order,
        across_queues => |t| chain(t, &[&t.new_queue(0)?, &t.new_queue(0)?, &t.queue]),
        released_while_pending,
        user_event_info,
        user_event_holds_back,
        user_event_error_terminates,
        marker_waits_for_list,
        callback_on_completion => |t| gated_callbacks(t, &[CL_COMPLETE, CL_COMPLETE]),
        callback_for_each_status =>
            |t| gated_callbacks(t, &[CL_COMPLETE, CL_RUNNING, CL_SUBMITTED]),
        callback_after_the_fact,
        callback_on_user_event,
        out_of_order_wait_lists.claims(&[OUT_OF_ORDER]) =>
            |t| chain(t, &[&t.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?]),
        out_of_order_barrier.claims(&[OUT_OF_ORDER]),
        out_of_order_marker.claims(&[OUT_OF_ORDER]),
        native_kernel.claims(&[feature::NATIVE_KERNELS]),
    ]
}

fn fill(queue: &Queue, buffer: &Memory, value: u32, after: &[&Event]) -> Result<Event> {
    queue.fill(buffer, &[value], 0..LENGTH, after)
}

fn info(t: &Bench) -> Result {
    let event = t.queue.marker(&[])?;
    event.wait()?;
    reports!(event, CL_EVENT_COMMAND_QUEUE, t.queue.raw() as usize)?;
    reports!(event, CL_EVENT_CONTEXT, t.context.raw() as usize)?;
    equal("status after waiting", CL_COMPLETE, event.status()?)
}

fn command_types(t: &Bench) -> Result {
    let counter = Counter::new(t)?;
    let events = [
        ("a kernel", CL_COMMAND_NDRANGE_KERNEL, counter.step(&t.queue, 1, &[])?),
        ("a write", CL_COMMAND_WRITE_BUFFER, t.queue.write(&counter.buffer, 0, &[1u32])?),
        ("a fill", CL_COMMAND_FILL_BUFFER, fill(&t.queue, &counter.buffer, 1, &[])?),
        ("a marker", CL_COMMAND_MARKER, t.queue.marker(&[])?),
        ("a barrier", CL_COMMAND_BARRIER, enqueue!(clEnqueueBarrierWithWaitList(t.queue.raw()))?),
    ];
    events.iter().try_for_each(|(what, kind, event)| {
        equal(format!("command type of {what}"), *kind, event.info(CL_EVENT_COMMAND_TYPE).value()?)
    })
}

fn all_complete(events: &[Event]) -> Result {
    let statuses = events.iter().map(Event::status).collect::<Result<Vec<_>>>()?;
    within("statuses", elements(&vec![CL_COMPLETE; events.len()], &statuses))
}

fn finish_completes_all(t: &Bench) -> Result {
    let buffer = t.output::<u32>(LENGTH)?;
    let events = (0..16).map(|n| fill(&t.queue, &buffer, n, &[])).collect::<Result<Vec<_>>>()?;
    t.queue.finish()?;
    all_complete(&events)
}

fn wait_for_several(t: &Bench) -> Result {
    let (other, a, b) = (t.new_queue(0)?, t.output::<u32>(LENGTH)?, t.output::<u32>(LENGTH)?);
    let events = [fill(&t.queue, &a, 1, &[])?, fill(&other, &b, 2, &[])?];
    let list = WaitList::new(&events.each_ref());
    call!(clWaitForEvents(list.count(), list.pointer()))?;
    all_complete(&events)
}

fn in_order(t: &Bench) -> Result {
    let (counter, addends) = (Counter::new(t)?, t.random::<u32>(32));
    addends.iter().try_for_each(|&addend| counter.step(&t.queue, addend, &[]).map(drop))?;
    counter.expect(t, &addends)
}

/// Runs steps on the queues in turn, each waiting for the one before.
fn chain(t: &Bench, queues: &[&Queue]) -> Result {
    let (counter, addends) = (Counter::new(t)?, t.random::<u32>(12));
    let mut previous = None;
    for (&addend, queue) in addends.iter().zip(queues.iter().cycle()) {
        previous = Some(counter.step(queue, addend, previous.as_ref().as_slice())?);
        queue.flush()?;
    }
    previous.expect("there are steps").wait()?;
    counter.expect(t, &addends)
}

fn released_while_pending(t: &Bench) -> Result {
    let (buffer, gate) = (t.output::<u32>(LENGTH)?, Gate::new(&t.context)?);
    fill(&t.queue, &buffer, 9, &[&gate.0])?.release()?;
    gate.open()?;
    t.expect(&buffer, &[9u32; LENGTH])
}

fn user_event_info(t: &Bench) -> Result {
    let gate = Gate::new(&t.context)?;
    equal("first status", CL_SUBMITTED, gate.0.status()?)?;
    reports!(gate.0, CL_EVENT_COMMAND_TYPE, CL_COMMAND_USER)?;
    reports!(gate.0, CL_EVENT_COMMAND_QUEUE, 0usize)?;
    gate.open()?;
    equal("status once set", CL_COMPLETE, gate.0.status()?)
}

/// Checks that `event` completes only after the gate has opened.
fn held_until_open(queue: &Queue, gate: &Gate, event: &Event) -> Result {
    // The gate opens whatever the flush does: no rule says that it returns before then.
    let (flushed, early) = std::thread::scope(|scope| {
        let flush = scope.spawn(|| queue.flush());
        let early = eventually(GRACE, GRACE / 10, || Ok(event.status()? <= CL_COMPLETE));
        let opened = gate.open();
        (flush.join().expect("a flush does not panic").and(opened), early)
    });
    ensure!(!early?, "the command ended before the user event that it depends on");
    flushed?;
    event.wait()
}

fn user_event_holds_back(t: &Bench) -> Result {
    let (counter, gate) = (Counter::warm(t)?, Gate::new(&t.context)?);
    held_until_open(&t.queue, &gate, &counter.step(&t.queue, 1, &[&gate.0])?)?;
    counter.expect(t, &[1])
}

fn user_event_error_terminates(t: &Bench) -> Result {
    // What a context can still do after this is the driver's choice, so it is not the bench's.
    let other = t.on(t.device)?;
    let (buffer, gate) = (other.output::<u32>(LENGTH)?, Gate::new(&other.context)?);
    let event = fill(&other.queue, &buffer, 1, &[&gate.0])?;
    gate.set(-1)?;
    advisory(
        "calls on a context with a terminated command are implementation-defined",
        terminated(&event),
    )
}

fn terminated(event: &Event) -> Result {
    refused(
        "waiting for a terminated command",
        event.wait(),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    )?;
    let status = event.status()?;
    ensure!(status < 0, "the status of a terminated command is {status}");
    Ok(())
}

fn marker_waits_for_list(t: &Bench) -> Result {
    let gate = Gate::new(&t.context)?;
    held_until_open(&t.queue, &gate, &t.queue.marker(&[&gate.0])?)
}

fn watch(event: &Event, statuses: &[i32]) -> Result<&'static Calls> {
    let calls = Calls::new();
    for &status in statuses {
        call!(clSetEventCallback(event.raw(), status, Some(Calls::on_event), calls.tag(status)))?;
    }
    Ok(calls)
}

/// Each callback comes once, and is told the status that it was registered for.
fn called_for(t: &Bench, calls: &Calls, statuses: &[i32]) -> Result {
    let mut made = calls.await_calls(statuses.len())?;
    made.sort_unstable();
    if t.version < (3, 0) {
        // Older specifications pass the command's status, which may have moved on.
        for (registered, reported) in &mut made {
            if (CL_COMPLETE..*registered).contains(reported) {
                *reported = *registered;
            }
        }
    }
    equal("callbacks, as (registered, reported)", statuses.iter().map(|&s| (s, s)).collect(), made)
}

fn gated_callbacks(t: &Bench, statuses: &[i32]) -> Result {
    let (buffer, gate) = (t.output::<u32>(LENGTH)?, Gate::new(&t.context)?);
    let event = fill(&t.queue, &buffer, 1, &[&gate.0])?;
    let calls = watch(&event, statuses)?;
    ensure!(
        !calls.labels().contains(&CL_COMPLETE),
        "the callback came before the command could run"
    );
    gate.open()?;
    event.wait()?;
    called_for(t, calls, statuses)
}

fn callback_after_the_fact(t: &Bench) -> Result {
    let event = t.queue.marker(&[])?;
    event.wait()?;
    let calls = watch(&event, &[CL_COMPLETE])?;
    // The status will not change again, so the only deadline is the event's destruction.
    t.queue.finish()?;
    event.release()?;
    called_for(t, calls, &[CL_COMPLETE])
}

fn callback_on_user_event(t: &Bench) -> Result {
    let gate = Gate::new(&t.context)?;
    let calls = watch(&gate.0, &[CL_COMPLETE])?;
    gate.open()?;
    called_for(t, calls, &[CL_COMPLETE])
}

fn out_of_order_barrier(t: &Bench) -> Result {
    let queue = t.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
    let (counter, gate) = (Counter::warm(t)?, Gate::new(&t.context)?);
    counter.step(&queue, 1, &[&gate.0])?;
    enqueue!(clEnqueueBarrierWithWaitList(queue.raw()))?;
    held_until_open(&queue, &gate, &counter.step(&queue, 2, &[])?)?;
    counter.expect(t, &[1, 2])
}

fn out_of_order_marker(t: &Bench) -> Result {
    let queue = t.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
    let (buffer, gate) = (t.output::<u32>(LENGTH)?, Gate::new(&t.context)?);
    fill(&queue, &buffer, 4, &[&gate.0])?;
    held_until_open(&queue, &gate, &queue.marker(&[])?)?;
    t.expect(&buffer, &[4u32; LENGTH])
}

fn native_kernel(t: &Bench) -> Result {
    unsafe extern "C" fn invert(arguments: *mut c_void) {
        // SAFETY: the driver copies the one argument, and replaces the handle by the buffer's content.
        let values = unsafe { &mut *arguments.cast::<*mut [u32; LENGTH]>().read_unaligned() };
        *values = values.map(|value| !value);
    }
    let content = t.random::<u32>(LENGTH);
    let buffer = t.buffer(&content)?;
    let mut argument = buffer.raw();
    let place: *mut c_void = (&raw mut argument).cast();
    let (size, places) = (size_of::<cl_mem>(), [place.cast_const()]);
    enqueue!(clEnqueueNativeKernel(
        t.queue.raw(),
        Some(invert),
        place,
        size,
        1,
        &buffer.raw(),
        places.as_ptr()
    ))?;
    t.expect(&buffer, &content.iter().map(|value| !value).collect::<Vec<_>>())
}
