//! Profiling counters, and the time that elapses between two events.

use super::counter::Counter;
use super::prelude::*;
use std::time::Instant;

pub fn tests() -> Vec<Test> {
    tests![
        time_between_events,
        same_when_asked_twice,
        in_step_with_host.exclusive(),
        counters_in_order => |t| in_order(&finished_kernel(t)?),
        transfer_counters_in_order => |t| in_order(&finished_write(t, &t.queue)?),
        complete_follows_end.since(2, 0),
        null_start_event,
        null_end_event,
        unfinished_event,
        user_event,
        queue_without_profiling,
        null_result_pointer,
        host_timer.claims(&[feature::HOST_TIMER]).exclusive(),
    ]
}

/// Nanoseconds from the end of one event to the end of another.
fn elapsed(start: cl_event, end: cl_event) -> Result<i128> {
    let time =
        |event| query!(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END)).value::<u64>();
    let start = time(start)?;
    Ok(i128::from(time(end)?) - i128::from(start))
}

fn markers_around_kernel(t: &Bench) -> Result<(Event, Event)> {
    let counter = Counter::new(t)?;
    let start = t.queue.marker(&[])?;
    counter.step(&t.queue, 1, &[])?;
    let end = t.queue.marker(&[])?;
    t.queue.finish()?;
    counter.expect(t, &[1])?;
    Ok((start, end))
}

/// A command that has completed, and needs no compiler.
fn finished_write(t: &Bench, queue: &Queue) -> Result<Event> {
    let event = queue.write(&t.output::<u32>(1024)?, 0, &t.random::<u32>(1024))?;
    queue.finish()?;
    Ok(event)
}

fn time_between_events(t: &Bench) -> Result {
    let (start, end) = markers_around_kernel(t)?;
    let time = elapsed(start.raw(), end.raw())?;
    ensure!(time >= 0, "the marker after a kernel ended {} ns before the one before it", -time);
    t.measure("elapsed_seconds", time as f64 / 1e9, None);
    Ok(())
}

fn same_when_asked_twice(t: &Bench) -> Result {
    let (start, end) = markers_around_kernel(t)?;
    let first = elapsed(start.raw(), end.raw())?;
    t.queue.marker(&[])?.wait()?;
    equal("nanoseconds when asked again", first, elapsed(start.raw(), end.raw())?)
}

/// Checks a device's interval against two of the host's, one inside it and one around it. Load on
/// the machine widens the bounds, and so cannot fail the test.
fn between(nanoseconds: i128, resolution: u64, inner: Duration, outer: Duration) -> Result {
    let slack = 2e-3 + 2.0 * resolution as f64 / 1e9;
    let seconds = nanoseconds as f64 / 1e9;
    ensure!(
        (0.9 * inner.as_secs_f64() - slack..=1.1 * outer.as_secs_f64() + slack).contains(&seconds),
        "the device counted {nanoseconds} ns while the host counted {inner:.1?} to {outer:.1?}"
    );
    Ok(())
}

fn device_resolution(t: &Bench) -> Result<u64> {
    t.device.info(CL_DEVICE_PROFILING_TIMER_RESOLUTION).number()
}

const INTERVAL: Duration = Duration::from_millis(100);

fn in_step_with_host(t: &Bench) -> Result {
    let counter = Counter::warm(t)?;
    let outer = Instant::now();
    let start = t.queue.marker(&[])?;
    start.wait()?;
    let inner = Instant::now();
    std::thread::sleep(INTERVAL);
    let inner = inner.elapsed();
    counter.step(&t.queue, 1, &[])?;
    let end = t.queue.marker(&[])?;
    end.wait()?;
    let outer = outer.elapsed();
    between(elapsed(start.raw(), end.raw())?, device_resolution(t)?, inner, outer)
}

fn in_order(event: &Event) -> Result {
    let queued = event.time(CL_PROFILING_COMMAND_QUEUED)?;
    let submit = event.time(CL_PROFILING_COMMAND_SUBMIT)?;
    let start = event.time(CL_PROFILING_COMMAND_START)?;
    let end = event.time(CL_PROFILING_COMMAND_END)?;
    ensure!(
        [queued, submit, start, end].is_sorted(),
        "out of order: queued {queued}, submit {submit}, start {start}, end {end}"
    );
    Ok(())
}

fn finished_kernel(t: &Bench) -> Result<Event> {
    let counter = Counter::new(t)?;
    let event = counter.step(&t.queue, 1, &[])?;
    event.wait()?;
    Ok(event)
}

fn complete_follows_end(t: &Bench) -> Result {
    let event = finished_kernel(t)?;
    let end = event.time(CL_PROFILING_COMMAND_END)?;
    let complete = event.time(CL_PROFILING_COMMAND_COMPLETE)?;
    ensure!(end <= complete, "a kernel completed at {complete}, before its end at {end}");
    Ok(())
}

fn null_start_event(t: &Bench) -> Result {
    let end = finished_write(t, &t.queue)?;
    refused("a null start event", elapsed(null_mut(), end.raw()), CL_INVALID_EVENT)
}

fn null_end_event(t: &Bench) -> Result {
    let start = finished_write(t, &t.queue)?;
    refused("a null end event", elapsed(start.raw(), null_mut()), CL_INVALID_EVENT)
}

fn unavailable(case: &str, event: &Event) -> Result {
    refused(case, event.time(CL_PROFILING_COMMAND_END), CL_PROFILING_INFO_NOT_AVAILABLE)
}

fn unfinished_event(t: &Bench) -> Result {
    let gate = Gate::new(&t.context)?;
    unavailable("an unfinished event", &t.queue.marker(&[&gate.0])?)
}

fn user_event(t: &Bench) -> Result {
    let gate = Gate::new(&t.context)?;
    gate.open()?;
    unavailable("a user event", &gate.0)
}

fn queue_without_profiling(t: &Bench) -> Result {
    let queue = t.new_queue(0)?;
    unavailable("a queue without profiling", &finished_write(t, &queue)?)
}

fn null_result_pointer(t: &Bench) -> Result {
    let event = finished_write(t, &t.queue)?;
    equal("size of a counter", size_of::<u64>(), event.profile(CL_PROFILING_COMMAND_END).size()?)
}

fn host_timer(t: &Bench) -> Result {
    let sample = || -> Result<(u64, u64)> {
        let (mut device, mut host) = (0, 0);
        call!(clGetDeviceAndHostTimer(t.device.id, &mut device, &mut host))?;
        Ok((device, host))
    };
    let outer = Instant::now();
    let (device_start, host_start) = sample()?;
    std::thread::sleep(INTERVAL);
    let (device_end, _) = sample()?;
    let mut host_end = 0;
    call!(clGetHostTimer(t.device.id, &mut host_end))?;
    let outer = outer.elapsed();
    let step = |start, end, resolution| {
        between(i128::from(end) - i128::from(start), resolution, INTERVAL, outer)
    };
    within("device timer", step(device_start, device_end, device_resolution(t)?))?;
    let host_resolution = t.device.platform_info(CL_PLATFORM_HOST_TIMER_RESOLUTION).value()?;
    within("host timer", step(host_start, host_end, host_resolution))
}
