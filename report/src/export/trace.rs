//! `trace.json` for Perfetto: a process for each agent, and a track for each of its slots.

use super::json::array;
use farm_model::{Attempt, Timestamp, micros};
use farm_results::{Matrix, TestResult};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

type Track<'a> = Vec<(&'a Attempt, &'a TestResult)>;

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let mut agents: BTreeMap<&str, BTreeMap<u32, Track>> = BTreeMap::new();
    for result in matrix.results.iter().filter(|result| result.found_in.is_none()) {
        for attempt in result.attempts.iter().filter(|a| a.started_at != Timestamp::default()) {
            let slots = agents.entry(attempt.device.agent()).or_default();
            slots.entry(attempt.slot).or_default().push((attempt, result));
        }
    }
    // An agent's clock may be behind the coordinator's, and a trace has no negative times.
    let mut origin = matrix.run.submitted_at;
    for track in agents.values_mut().flat_map(BTreeMap::values_mut) {
        track.sort_by_key(|(attempt, _)| (attempt.started_at, attempt.id));
        origin = origin.min(track[0].0.started_at);
    }
    // Thread ids are distinct across processes, and from process ids, as on a real system.
    let mut ids = 1..;
    let mut tracks = Vec::new();
    let mut names = Vec::new();
    for (agent, slots) in &agents {
        let pid = ids.next();
        names.push(
            json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": agent } }),
        );
        for ((slot, track), tid) in slots.iter().zip(&mut ids) {
            let devices: BTreeSet<_> =
                track.iter().map(|(attempt, _)| &*attempt.device.0).collect();
            let name = format!("slot {slot} ({})", Vec::from_iter(devices).join(", "));
            names.push(json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } }));
            tracks.push((pid, tid, track));
        }
    }
    let slices = tracks.into_iter().flat_map(|(pid, tid, track)| {
        (0..track.len()).map(move |index| {
            let mut event = slice(matrix, &track[index..], origin);
            (event["pid"], event["tid"]) = (json!(pid), json!(tid));
            event
        })
    });
    out.write_all(b"{\"traceEvents\":")?;
    array(out, names.into_iter().chain(slices))?;
    out.write_all(b"}\n")
}

/// The first attempt of what is left of a track.
fn slice(matrix: &Matrix, track: &[(&Attempt, &TestResult)], origin: Timestamp) -> Value {
    let (attempt, result) = track[0];
    // Perfetto rejects a slice that overlaps the next, as rounding can make it do.
    let room = track.get(1).map(|(next, _)| next.started_at.since(attempt.started_at));
    json!({
        "ph": "X",
        "name": result.name,
        "cat": attempt.reading.outcome,
        "ts": micros(attempt.started_at.since(origin)),
        "dur": micros(attempt.duration.min(room.unwrap_or(attempt.duration))),
        "args": {
            "target": matrix.run.columns[result.column].name,
            "device": attempt.device,
            "attempt": attempt.id.to_string(),
            "purpose": attempt.purpose,
            "standing": attempt.standing,
            "weakened": result.weakened,
        },
    })
}
