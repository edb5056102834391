//! Records the callbacks that a driver makes, from any thread and at any time.

use super::*;
use std::sync::Mutex;
use std::time::Duration;

/// The label of each call so far, with the event status that came with it.
#[derive(Default)]
pub struct Calls(Mutex<Vec<(i32, i32)>>);

struct Tag(&'static Calls, i32);

impl Calls {
    /// Never freed, nor are its tags: a faulty driver may call long after the test has ended.
    pub fn new() -> &'static Self {
        Box::leak(Box::default())
    }

    /// The user data to register a callback with.
    pub fn tag(&'static self, label: i32) -> *mut c_void {
        Box::into_raw(Box::new(Tag(self, label))).cast()
    }

    /// # Safety
    /// `tag` must come from [`Self::tag`].
    pub unsafe extern "C" fn on_object(object: *mut c_void, tag: *mut c_void) {
        // SAFETY: the tag is the caller's.
        unsafe { Self::on_event(object, 0, tag) }
    }

    /// # Safety
    /// `tag` must come from [`Self::tag`].
    pub unsafe extern "C" fn on_event(_: cl_event, status: i32, tag: *mut c_void) {
        // SAFETY: the driver hands back what `tag` returned, which lives for ever.
        let Tag(calls, label) = unsafe { &*tag.cast::<Tag>() };
        calls.0.lock().expect("no holder panics").push((*label, status));
    }

    fn all(&self) -> Vec<(i32, i32)> {
        self.0.lock().expect("no holder panics").clone()
    }

    pub fn labels(&self) -> Vec<i32> {
        self.all().into_iter().map(|(label, _)| label).collect()
    }

    /// The calls so far, once there are `count` or it is clear that there will not be.
    pub fn await_calls(&self, count: usize) -> Result<Vec<(i32, i32)>> {
        eventually(PATIENCE, Duration::from_millis(2), || Ok(self.all().len() >= count))?;
        Ok(self.all())
    }

    pub fn await_labels(&self, count: usize) -> Result<Vec<i32>> {
        self.await_calls(count).map(|_| self.labels())
    }
}
