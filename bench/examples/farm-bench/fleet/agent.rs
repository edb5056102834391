//! An agent that runs nothing: it answers each lease at once, with the records of a real one.

use super::Shape;
use anyhow::{Context, Error, Result, bail, ensure};
use farm_proto::v1::record::Body as Entry;
use farm_proto::v1::{self, agent_message::Body as Up, coordinator_message::Body as Down};
use farm_proto::{Connection, FarmUrl};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Instant, SystemTime};
use tokio::sync::{mpsc, watch};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::Streaming;

pub const SUITE: &str = "simulated";
/// How many different backtraces the tests have when they crash.
pub const CAUSES: usize = 500;
const SLOTS: u32 = 4;
const TESTS_IN_GROUP: usize = 100;
/// What a test is said to take, which decides how many share a lease.
const TEST_US: i64 = 100_000;

type Uplink = mpsc::UnboundedSender<Up>;
type Downlink = Streaming<v1::CoordinatorMessage>;

/// What all agents have seen of the current run.
#[derive(Clone, Default)]
pub struct Traffic {
    pub first_lease: Option<Instant>,
    pub last_commit: Option<Instant>,
    pub committed: usize,
    pub fault: Option<String>,
}

pub struct Agent {
    name: String,
    target: usize,
    shape: Shape,
    log: Arc<[u8]>,
    traffic: watch::Sender<Traffic>,
    last_record: u64,
    /// For each lease: the number of its last result's record, and how many results it has.
    unacknowledged: VecDeque<(u64, usize)>,
}

/// That of a short test that passes.
pub fn log() -> Result<Vec<u8>> {
    let text = "case...\nTesting char, short, int and long, in vectors of 1, 2, 3, 4, 8 and 16\n\
                case passed\n";
    Ok(zstd::encode_all(text.as_bytes(), 0)?)
}

impl Agent {
    pub fn new(
        number: usize,
        shape: Shape,
        log: Arc<[u8]>,
        traffic: watch::Sender<Traffic>,
    ) -> Self {
        let (name, target) = (format!("agent{number:04}"), number % shape.targets);
        Self { name, target, shape, log, traffic, last_record: 0, unacknowledged: VecDeque::new() }
    }

    pub async fn join(
        &self,
        url: &FarmUrl,
        uplink: &Uplink,
        bodies: mpsc::UnboundedReceiver<Up>,
    ) -> Result<Downlink> {
        uplink.send(Up::Hello(v1::Hello {
            oldest_revision: farm_proto::REVISION,
            inventory: Some(self.inventory()),
            spool_id: format!("spool-of-{}", self.name),
            start_id: format!("start-of-{}", self.name),
            sent_at: now(),
            ..Default::default()
        }))?;
        let messages =
            UnboundedReceiverStream::new(bodies).map(|body| v1::AgentMessage { body: Some(body) });
        let connection = Connection::new(url).map_err(Error::msg)?;
        let mut downlink = connection.agents().connect(messages).await?.into_inner();
        let first = downlink.message().await?.and_then(|message| message.body);
        ensure!(matches!(first, Some(Down::Welcome(_))), "{} was not welcomed", self.name);
        Ok(downlink)
    }

    pub async fn serve(mut self, mut downlink: Downlink, uplink: Uplink) {
        let fault = loop {
            if let Err(fault) = self.answer_next(&mut downlink, &uplink).await {
                break format!("{}: {fault:#}", self.name);
            }
        };
        self.traffic.send_modify(|traffic| _ = traffic.fault.get_or_insert(fault));
    }

    async fn answer_next(&mut self, downlink: &mut Downlink, uplink: &Uplink) -> Result<()> {
        match downlink.message().await?.context("the coordinator has hung up")?.body {
            Some(Down::ListTests(asked)) => {
                let tests = (0..self.shape.tests).map(|n| test(n, self.shape.crashes)).collect();
                let listing = v1::Listing { ticket: asked.ticket, tests, ..Default::default() };
                for part in listing.into_parts() {
                    uplink.send(Up::Listing(part))?;
                }
            }
            Some(Down::Lease(lease)) => {
                self.traffic.send_if_modified(|traffic| {
                    traffic.first_lease.get_or_insert_with(Instant::now);
                    false
                });
                uplink.send(Up::Records(self.records(&lease)))?;
            }
            Some(Down::Acknowledged(number)) => self.count_committed(number),
            Some(Down::Welcome(_)) => bail!("it was welcomed twice"),
            // The lease has been answered in full already.
            Some(_) | None => {}
        }
        Ok(())
    }

    fn count_committed(&mut self, acknowledged: u64) {
        let leases = self.unacknowledged.partition_point(|(last, _)| *last <= acknowledged);
        let results: usize = self.unacknowledged.drain(..leases).map(|(_, count)| count).sum();
        if results > 0 {
            // Waking the watcher for each of these would take time from the coordinator.
            self.traffic.send_if_modified(|traffic| {
                traffic.committed += results;
                traffic.last_commit = Some(Instant::now());
                traffic.committed >= self.shape.results()
            });
        }
    }

    fn records(&mut self, lease: &v1::Lease) -> v1::Records {
        let (count, started_at) = (lease.tests.len(), now());
        let result = |(position, test): (u32, &v1::LeasedTest)| {
            let attempt = v1::AttemptReport {
                position,
                reading: Some(if self.shape.crashes { crash(&test.case) } else { pass() }),
                started_at,
                duration_us: TEST_US,
                solo_arguments: (count > 1 && !self.shape.crashes)
                    .then(|| v1::Words { words: vec![test.case.clone()] }),
                log: Some(self.log.to_vec()),
                ..Default::default()
            };
            let process = (position as usize + 1 == count).then(|| process(lease));
            Entry::Results(v1::Results { attempts: vec![attempt], process, ..Default::default() })
        };
        let mut entries = vec![Entry::Started(v1::Started {})];
        entries.extend((0..).zip(&lease.tests).map(result));
        self.unacknowledged.push_back((self.last_record + entries.len() as u64, count));
        entries.push(Entry::Released(v1::Release::Finished.into()));
        let record = |entry| {
            self.last_record += 1;
            v1::Record { number: self.last_record, lease: lease.id, body: Some(entry) }
        };
        v1::Records { records: entries.into_iter().map(record).collect() }
    }

    fn inventory(&self) -> v1::Inventory {
        let model = format!("model{:03}", self.target);
        let device = v1::Device {
            id: format!("{}/simulated/0", self.name),
            driver: "simulated".into(),
            driver_fingerprint: "0123456789abcdef".into(),
            target: format!("simulated/{model}"),
            hardware: "gpu0".into(),
            slots: SLOTS,
            info: Some(v1::DeviceInfo {
                device_type: v1::DeviceType::Gpu.into(),
                name: model,
                ..Default::default()
            }),
            ..Default::default()
        };
        v1::Inventory {
            agent: self.name.clone(),
            farm_version: env!("CARGO_PKG_VERSION").into(),
            suites: [(SUITE.into(), "fedcba9876543210".into())].into(),
            devices: vec![device],
            ..Default::default()
        }
    }
}

fn pass() -> v1::Reading {
    v1::Reading { outcome: v1::Outcome::Pass.into(), ..Default::default() }
}

fn crash(case: &str) -> v1::Reading {
    let cause = case.trim_start_matches("case").parse::<usize>().unwrap_or(0) % CAUSES;
    let frame = |depth| v1::Frame {
        function: Some(format!("driver_function_{cause}_{depth}")),
        module: Some("libdriver.so".into()),
        ..Default::default()
    };
    let threads = vec![v1::Thread { frames: (0..20).map(frame).collect(), count: 1 }];
    v1::Reading {
        outcome: v1::Outcome::Crash.into(),
        reason: Some("killed by SIGSEGV".into()),
        backtrace: Some(v1::Backtrace { threads, ..Default::default() }),
        ..Default::default()
    }
}

fn test(number: usize, crashes: bool) -> v1::TestSpec {
    // A crash in a shared process would be tried again.
    let isolation = if crashes { v1::Isolation::Process } else { v1::Isolation::None };
    let (group, case) =
        (format!("group{:04}", number / TESTS_IN_GROUP), format!("case{number:07}"));
    v1::TestSpec {
        name: format!("{group}@{case}"),
        command: format!("{group}/test_{group}"),
        group,
        case,
        isolation: isolation.into(),
        time_limit_us: 600_000_000,
        typical_duration_us: TEST_US,
        ..Default::default()
    }
}

fn process(lease: &v1::Lease) -> v1::Process {
    let time = TEST_US * lease.tests.len() as i64;
    v1::Process {
        program: format!("/suite/{}", lease.command),
        arguments: lease.tests.iter().map(|test| test.case.clone()).collect(),
        directory: "/suite".into(),
        environment: [("CL_DEVICE_INDEX".into(), "0".into())].into(),
        wall_time_us: time,
        cpu_time_us: time,
        peak_memory_bytes: 100 << 20,
        ..Default::default()
    }
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as i64)
}
