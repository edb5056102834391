//! Contexts and queues as objects: how they are made, what they report, and how long they live.

use super::counter::Counter;
use super::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        info,
        from_type,
        reference_count,
        outlived_by_objects,
        two_at_once,
        destructor_callback.since(3, 0),
        queue_info,
        queue_with_properties.since(2, 0),
        queues_on_threads,
    ]
}

fn info(t: &Bench) -> Result {
    reports!(t.context, CL_CONTEXT_NUM_DEVICES, 1u32)?;
    equal(
        "CL_CONTEXT_DEVICES",
        vec![t.device.id as usize],
        t.context.info(CL_CONTEXT_DEVICES).list()?,
    )?;
    let given = vec![CL_CONTEXT_PLATFORM, t.device.platform as isize, 0];
    equal("CL_CONTEXT_PROPERTIES", given, t.context.info(CL_CONTEXT_PROPERTIES).list()?)
}

fn from_type(t: &Bench) -> Result {
    let properties = [CL_CONTEXT_PLATFORM, t.device.platform as isize, 0];
    let context = create!(clCreateContextFromType(
        properties.as_ptr(),
        CL_DEVICE_TYPE_DEFAULT,
        None,
        null_mut()
    ));
    let members: Vec<usize> = Context::own(context?).info(CL_CONTEXT_DEVICES).list()?;
    let defaults = Device::list(t.device.platform, CL_DEVICE_TYPE_DEFAULT)?;
    equal("devices of the default type", defaults.iter().map(|d| d.id as usize).collect(), members)
}

fn reference_count(t: &Bench) -> Result {
    let context = t.device.context()?;
    let count = || context.info(CL_CONTEXT_REFERENCE_COUNT).value::<u32>();
    let before = count()?;
    let second = context.retain()?;
    equal("references after a retain", before + 1, count()?)?;
    second.release()?;
    equal("references after a release", before, count()?)
}

fn outlived_by_objects(t: &Bench) -> Result {
    let content = t.random::<u32>(64);
    let context = t.device.context()?;
    let queue = Queue::new(&context, t.device, 0)?;
    let buffer = context.buffer(CL_MEM_READ_WRITE, &content)?;
    context.release()?;
    elements(&content, &queue.read(&buffer, 0, content.len())?)
}

fn two_at_once(t: &Bench) -> Result {
    let other = t.on(t.device)?;
    let (first, second) = (Counter::new(t)?, Counter::new(&other)?);
    first.step(&t.queue, 1, &[])?;
    second.step(&other.queue, 2, &[])?;
    first.expect(t, &[1])?;
    second.expect(&other, &[2])
}

fn destructor_callback(t: &Bench) -> Result {
    let context = t.device.context()?;
    let calls = Calls::new();
    for label in [1, 2] {
        call!(clSetContextDestructorCallback(
            context.raw(),
            Some(Calls::on_object),
            calls.tag(label)
        ))?;
    }
    equal("callbacks before the release", vec![], calls.labels())?;
    context.release()?;
    equal("callbacks, last registered first", vec![2, 1], calls.await_labels(2)?)
}

fn queue_info(t: &Bench) -> Result {
    reports!(t.queue, CL_QUEUE_CONTEXT, t.context.raw() as usize)?;
    reports!(t.queue, CL_QUEUE_DEVICE, t.device.id as usize)?;
    reports!(t.queue, CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE)
}

fn queue_with_properties(t: &Bench) -> Result {
    let given = vec![CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0];
    let queue =
        create!(clCreateCommandQueueWithProperties(t.context.raw(), t.device.id, given.as_ptr()));
    let queue = Queue::own(queue?);
    reports!(queue, CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE)?;
    if t.version >= (3, 0) {
        equal("CL_QUEUE_PROPERTIES_ARRAY", given, queue.info(CL_QUEUE_PROPERTIES_ARRAY).list()?)?;
    }
    Ok(())
}

fn queues_on_threads(t: &Bench) -> Result {
    let transfer = |queue: Queue, buffer: Memory, mut content: Vec<u32>| {
        for _ in 0..20 {
            content.rotate_left(1);
            queue.write(&buffer, 0, &content)?;
            elements(&content, &queue.read(&buffer, 0, content.len())?)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..4 {
            let (queue, buffer, content) = (t.new_queue(0)?, t.output::<u32>(512)?, t.random(512));
            threads.push(scope.spawn(move || transfer(queue, buffer, content)));
        }
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread does not panic"))
    })
}
