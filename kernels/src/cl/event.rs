//! Events: waiting, polling, and holding commands back.

use super::*;
use std::time::{Duration, Instant};

/// An event wait list, which must be NULL when it is empty.
pub struct WaitList(Vec<cl_event>);

impl WaitList {
    pub fn new(events: &[&Event]) -> Self {
        Self(events.iter().map(|event| event.raw()).collect())
    }

    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn pointer(&self) -> *const cl_event {
        if self.0.is_empty() { null() } else { self.0.as_ptr() }
    }
}

/// How long to wait for what must happen but has no deadline, with room for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(15);

/// Asks every `pause` until the answer is yes or `patience` has run out.
pub fn eventually(
    patience: Duration,
    pause: Duration,
    mut happened: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let start = Instant::now();
    loop {
        // Read the clock first, so that a process that was suspended still asks once more.
        let late = start.elapsed() >= patience;
        if happened()? {
            return Ok(true);
        } else if late {
            return Ok(false);
        }
        std::thread::sleep(pause);
    }
}

impl Event {
    pub fn wait(&self) -> Result {
        call!(clWaitForEvents(1, &self.raw()))
    }

    /// Unlike `wait`, never flushes.
    pub fn status(&self) -> Result<i32> {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS).value()
    }

    pub fn profile(&self, name: cl_profiling_info) -> Query<'_> {
        query!(clGetEventProfilingInfo(self.raw(), name))
    }

    /// A profiling counter, in nanoseconds.
    pub fn time(&self, name: cl_profiling_info) -> Result<u64> {
        self.profile(name).value()
    }
}

/// A user event that opens when dropped, so that a failing test leaves no queue stuck behind it.
/// Make it last, so that it drops first: releasing anything but events behind it is undefined.
pub struct Gate(pub Event);

impl Gate {
    pub fn new(context: &Context) -> Result<Self> {
        create!(clCreateUserEvent(context.raw())).map(|event| Self(Event::own(event)))
    }

    pub fn set(&self, status: i32) -> Result {
        call!(clSetUserEventStatus(self.0.raw(), status))
    }

    pub fn open(&self) -> Result {
        self.set(CL_COMPLETE)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        if self.0.status().is_ok_and(|status| status > CL_COMPLETE) {
            let _ = self.open();
        }
    }
}
