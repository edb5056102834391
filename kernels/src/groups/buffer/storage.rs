//! Where a buffer's storage is, and how long it lasts.

use super::{LENGTH, filled};
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![migrate, destructor_callback, released_while_in_use,]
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
