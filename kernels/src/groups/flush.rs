//! Releasing a queue flushes it. Waiting would flush too, so these tests only poll.

use super::counter::Counter;
use super::prelude::*;

const PROMPT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);

pub fn tests() -> Vec<Test> {
    tests![released_queue, event_of_released_queue, explicit]
}

fn released_queue(t: &Bench) -> Result {
    let counter = Counter::warm(t)?;
    control(t, &counter)?;
    let queue = t.new_queue(0)?;
    let event = counter.step(&queue, 2, &[])?;
    queue.release()?;
    completes(&event, "its queue was released", || counter.expect(t, &[1, 2]))
}

fn event_of_released_queue(t: &Bench) -> Result {
    let counter = Counter::warm(t)?;
    control(t, &counter)?;
    let (a, b) = (t.new_queue(0)?, t.new_queue(0)?);
    let first = counter.step(&a, 2, &[])?;
    let second = counter.step(&b, 3, &[&first])?;
    a.release()?;
    b.flush()?;
    completes(&second, "the queue that it waits for was released", || {
        equal("status of the released queue's event", CL_COMPLETE, first.status()?)?;
        counter.expect(t, &[1, 2, 3])
    })
}

fn explicit(t: &Bench) -> Result {
    let counter = Counter::warm(t)?;
    let queue = t.new_queue(0)?;
    let event = counter.step(&queue, 1, &[])?;
    queue.flush()?;
    completes(&event, "clFlush", || counter.expect(t, &[1]))
}

/// Takes step 1 without a flush, and records whether the driver starts it by itself. That is
/// allowed, but then a pass proves little.
fn control(t: &Bench, counter: &Counter) -> Result {
    let queue = t.new_queue(0)?;
    let event = counter.step(&queue, 1, &[])?;
    let eager = eventually(5 * PAUSE, PAUSE, || Ok(event.status()? == CL_COMPLETE))?;
    let detail = match eager {
        true => "the driver starts work without a flush, so a pass proves little",
        false => "the driver holds work back until it is flushed",
    };
    t.measure("starts_unflushed", f64::from(u8::from(eager)), Some(detail.into()));
    queue.finish()
}

/// Waits for the kernel, and then checks its `results`. A busy machine can make it late.
fn completes(event: &Event, since: &str, results: impl FnOnce() -> Result) -> Result {
    let ended = || Ok(event.status()? <= CL_COMPLETE);
    let prompt = eventually(PROMPT, PAUSE, ended)?;
    eventually(PATIENCE - PROMPT, PAUSE, ended)?;
    let status = match event.status()? {
        CL_COMPLETE if prompt => return results(),
        CL_COMPLETE => {
            results()?;
            return Err(Stop::Warn(format!("the kernel ended more than {PROMPT:?} after {since}")));
        }
        CL_QUEUED => "is still queued".into(),
        CL_SUBMITTED => "is still submitted".into(),
        CL_RUNNING => "is still running".into(),
        error => format!("has the status {error}"),
    };
    Err(Stop::Fail(format!("the kernel {status} {PATIENCE:?} after {since}")))
}
