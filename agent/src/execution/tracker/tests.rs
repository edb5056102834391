//! How a process's output and time are divided, with the CTS's harness played by two words.

use super::*;
use farm_model::Log;
use std::sync::LazyLock;

/// Reads `start N` and `pass N`, and blames a bad exit on the test that has started last.
#[derive(Default)]
struct Words(Option<usize>);

impl Reader for Words {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let event = match line.split_once(' ').map(|(word, index)| (word, index.parse())) {
            Some(("start", Ok(index))) => Event::Started(*self.0.insert(index)),
            Some(("pass", Ok(index))) => {
                Event::Ended(self.0.take().unwrap_or(index), Reading::pass())
            }
            _ => return Vec::new(),
        };
        vec![event]
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        Vec::from_iter(self.0.map(|index| Event::Ended(index, exit.fault("", None))))
    }
}

fn at(milliseconds: u64) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_millis(milliseconds)
}

/// The lease's three tests have limits of one, two and three seconds.
fn tracker(batch: &'static [u32]) -> Tracker<'static> {
    let test = |limit| LeasedTest { time_limit: Duration::from_secs(limit), case: String::new() };
    let tests = Vec::from([1, 2, 3].map(test)).leak();
    let assignment = Assignment { tests, batch, open_log: &|_| LogWriter::new("".into(), false) };
    Tracker::new(assignment, Some(Box::<Words>::default()), at(0))
}

/// Each test's position, outcome, milliseconds and log.
fn summary(finished: Vec<Finished>) -> Vec<(u32, Outcome, u128, String)> {
    let summary = |test: Finished| {
        let Log::Inline(log) = test.log.finish() else { panic!("the log is small") };
        let log = String::from_utf8(zstd::decode_all(&log[..]).unwrap()).unwrap();
        (test.position, test.reading.outcome, (test.duration.as_micros() + 500) / 1000, log)
    };
    finished.into_iter().map(summary).collect()
}

#[test]
fn each_test_gets_the_preamble_its_own_lines_and_its_own_time() {
    let mut tracker = tracker(&[2, 0]);
    assert!(tracker.read(b"header\nstart 0\none\npass 0\n", at(100)).is_empty());
    let first = summary(tracker.read(b"start 1\ntwo\n", at(150)));
    assert_eq!(first, [(2, Outcome::Pass, 100, "header\nstart 0\none\npass 0\n".into())]);
    let log = format!("header\nstart 1\ntwo\n[farm] {}\n", Exit::Signal(11).describe());
    let second = tracker.finish(Ok(Some(Exit::Signal(11))), at(400));
    assert_eq!(summary(second), [(0, Outcome::Crash, 250, log)]);
}

#[test]
fn tests_that_end_without_starting_share_the_time() {
    let mut tracker = tracker(&[0, 1]);
    tracker.read(b"pass 0\npass 1\n", at(100));
    let finished = tracker.finish(Ok(Some(Exit::Code(0))), at(100));
    let times = finished.iter().map(|test| (test.offset.as_millis(), test.duration.as_millis()));
    assert_eq!(Vec::from_iter(times), [(0, 50), (50, 50)]);
}

/// Looks at a silent process ten times a second.
fn wait(tracker: &mut Tracker, milliseconds: std::ops::RangeInclusive<u64>) {
    milliseconds.step_by(100).for_each(|time| drop(tracker.read(b"", at(time))));
}

#[test]
fn the_longest_limit_holds_until_a_test_starts_and_then_its_own() {
    let mut tracker = tracker(&[0, 2]);
    wait(&mut tracker, 0..=2000);
    assert_eq!(tracker.time_left(), Duration::from_secs(1));
    tracker.read(b"start 0\n", at(2050));
    wait(&mut tracker, 2100..=3000);
    assert_eq!(tracker.exceeded_limit(true), None);
    tracker.extend_limit(at(8000));
    assert_eq!(tracker.exceeded_limit(true), None);
    wait(&mut tracker, 8100..=8100);
    assert_eq!(tracker.exceeded_limit(true), Some(Duration::from_secs(1)));
}

#[test]
fn output_that_keeps_coming_delays_a_timeout_only_briefly() {
    let mut tracker = tracker(&[0]);
    wait(&mut tracker, 0..=1100);
    assert_eq!(tracker.exceeded_limit(false), None);
    wait(&mut tracker, 1200..=1300);
    assert_eq!(tracker.exceeded_limit(false), Some(Duration::from_secs(1)));
}

#[test]
fn time_in_which_the_agent_stood_still_counts_against_no_limit_and_no_duration() {
    let mut tracker = tracker(&[0, 1]);
    tracker.read(b"start 0\n", at(100));
    tracker.read(b"", at(60_100));
    assert_eq!(tracker.exceeded_limit(true), None);
    let first = tracker.read(b"pass 0\nstart 1\npass 1\n", at(60_200)).remove(0);
    let second = tracker.finish(Ok(Some(Exit::Code(0))), at(60_200)).remove(0);
    assert_eq!([first.stalled, second.stalled].map(|time| time.as_secs()), [59, 0]);
    assert_eq!(summary(vec![first])[0].2, 250);
}

#[test]
fn a_complaint_of_space_stays_with_the_test_that_made_it() {
    let mut tracker = tracker(&[0, 1]);
    let output = b"start 0\nwrite: No space left on device\npass 0\nstart 1\npass 1\n";
    let mut finished = tracker.read(output, at(1));
    finished.extend(tracker.finish(Ok(Some(Exit::Code(0))), at(2)));
    assert_eq!(Vec::from_iter(finished.iter().map(|test| test.complaints.of_space)), [true, false]);
}

#[test]
fn only_a_test_that_was_alone_and_wanted_gets_a_result_from_a_silent_process() {
    let outcomes = |batch, end| {
        let finished = tracker(batch).finish(end, at(1));
        Vec::from_iter(finished.iter().map(|test| test.reading.outcome))
    };
    assert_eq!(outcomes(&[1], Ok(Some(Exit::Code(0)))), [Outcome::NotRun]);
    assert_eq!(outcomes(&[1], Err("lost".into())), [Outcome::NotRun]);
    assert_eq!(outcomes(&[1], Ok(None)), []);
    assert_eq!(outcomes(&[0, 1], Err("lost".into())), []);
}
