//! A suite folder, a device and as much of an agent as the adapters need.

use farm_model::{
    CommandLine, DeviceInfo, ListRequest, Outcome, Reading, SuiteError, TestList, TestSpec,
};
use farm_suites::{Adapter, Batch, Captured, Context, Event, Exit, Launch, Reader, SuiteConfig};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

pub const SEED: u32 = 77;
pub const POCL: &str = "Portable Computing Language";

pub struct Fixture {
    folder: tempfile::TempDir,
    pub kind: &'static str,
    pub suite: PathBuf,
    /// The first is the one under test.
    pub devices: Vec<DeviceInfo>,
    pub environment: BTreeMap<String, String>,
    pub allow_path_options: bool,
    pub captures: Cell<usize>,
}

/// What one process came to.
#[derive(Debug, Default)]
pub struct Readings {
    pub readings: BTreeMap<usize, Reading>,
    pub started: Vec<usize>,
    pub late_fault: Option<Reading>,
}

impl Readings {
    /// Feeds a reader, and holds it to the promises of its trait.
    pub fn read(mut reader: Box<dyn Reader>, count: usize, output: &str, exit: Exit) -> Self {
        let mut events: Vec<_> = output.lines().flat_map(|line| reader.line(line)).collect();
        events.extend(reader.finish(exit));
        let mut report = Self::default();
        for event in events {
            match event {
                Event::Started(position) => {
                    assert!(position < count && !report.started.contains(&position));
                    assert!(!report.readings.contains_key(&position), "started after its end");
                    report.started.push(position);
                }
                Event::Ended(position, reading) => {
                    assert!(position < count);
                    assert!(reading.outcome == Outcome::Pass || reading.reason.is_some());
                    assert!(report.readings.insert(position, reading).is_none(), "ended twice");
                }
                Event::LateFault(reading) => assert!(report.late_fault.replace(reading).is_none()),
            }
        }
        assert!(count > 1 || report.readings.len() == 1, "a test alone must get a reading");
        report
    }

    /// Each position's outcome, or `-`, then a late fault's: `pass crash - +crash`.
    pub fn summary(&self, count: usize) -> String {
        let word = |position| self.readings.get(&position).map(|r| r.outcome.to_string());
        let words = (0..count).map(|position| word(position).unwrap_or("-".into()));
        let late = self.late_fault.iter().map(|fault| format!("+{}", fault.outcome));
        words.chain(late).collect::<Vec<_>>().join(" ")
    }

    pub fn reason(&self, position: usize) -> &str {
        self.readings[&position].reason.as_deref().unwrap_or_default()
    }

    pub fn subtests(&self) -> Vec<String> {
        let subtests = self.readings[&0].subtests.iter();
        subtests.map(|subtest| format!("{}={}", subtest.name, subtest.outcome)).collect()
    }
}

/// `name=outcome` for each.
pub fn outcomes(readings: &BTreeMap<String, Reading>) -> String {
    let pairs = readings.iter().map(|(name, reading)| format!("{name}={}", reading.outcome));
    pairs.collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_reason(reading: &Reading, part: &str) {
    assert!(reading.reason.as_ref().is_some_and(|reason| reason.contains(part)), "{reading:?}");
}

impl Fixture {
    pub fn new(kind: &'static str) -> Self {
        // Beside the built programs, so that they can be hard-linked.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let suite = folder.path().join("suite");
        fs::create_dir(&suite).unwrap();
        Self {
            folder,
            kind,
            suite,
            devices: vec![DeviceInfo {
                name: "Card".into(),
                platform_name: "Platform".into(),
                ..DeviceInfo::default()
            }],
            environment: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            allow_path_options: false,
            captures: Cell::new(0),
        }
    }

    /// A CTS of stand-ins, each given by its path and script.
    pub fn cts(binaries: &[(&str, &str)]) -> Self {
        let fixture = Self::new("cts");
        let tests = std::env::current_exe().unwrap();
        let stand_in = tests.ancestors().nth(2).unwrap().join("examples/cts-stand-in");
        for (path, script) in binaries {
            fixture.write(&format!("{path}.script"), format!("@start: device Card\n{script}"));
            fs::hard_link(&stand_in, fixture.suite.join(path))
                .expect("no stand-in; run cargo build -p farm-suites --examples");
        }
        fixture
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.suite.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Another process makes the file: one that this process has held open for writing stays
    /// "busy" in whatever its other threads have forked meanwhile.
    pub fn write_program(&self, path: &str, shell: &str) {
        let draft = self.write(&format!("{path}.draft"), format!("#!/bin/sh\n{shell}\n"));
        let install = Command::new("install").arg(&draft).arg(self.suite.join(path)).status();
        assert!(install.unwrap().success());
        fs::remove_file(draft).unwrap();
    }

    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    pub fn open(&self) -> Result<Box<dyn Adapter>, SuiteError> {
        let config = SuiteConfig {
            path: self.suite.clone(),
            cache: self.scratch().join("cache"),
            allow_path_options: self.allow_path_options,
        };
        farm_suites::open(self.kind, config)
    }

    fn with_context<T>(&self, act: impl FnOnce(&dyn Adapter, &Context) -> T) -> T {
        let capture = |command: &CommandLine, _: Duration| {
            self.captures.set(self.captures.get() + 1);
            self.execute(command)
        };
        let context = Context {
            device: &self.devices[0],
            siblings: &self.devices,
            cache: &self.scratch().join("target-cache"),
            environment: &self.environment,
            capture: &capture,
        };
        act(&*self.open().unwrap(), &context)
    }

    pub fn ask(&self, list: Option<&str>, conformance: bool) -> Result<Vec<TestSpec>, SuiteError> {
        let list = list.map(|text| TestList { file_name: "list.csv".into(), text: text.into() });
        self.with_context(|adapter, context| {
            adapter.list(&ListRequest { list, conformance }, context)
        })
    }

    pub fn list(&self, list: Option<&str>) -> Vec<TestSpec> {
        self.ask(list, false).unwrap()
    }

    pub fn names(&self, list: Option<&str>) -> Vec<String> {
        self.list(list).into_iter().map(|test| test.name).collect()
    }

    pub fn launch(&self, command: &str, cases: &[&str]) -> Result<Launch, SuiteError> {
        self.with_context(|adapter, context| {
            adapter.launch(&Batch { command, cases, seed: SEED }, context)
        })
    }

    pub fn run(&self, command: &str, cases: &[&str]) -> Readings {
        let launch = self.launch(command, cases).unwrap();
        let Captured { exit, output } = self.execute(&launch.command).unwrap();
        Readings::read(launch.reader, cases.len(), &output, exit)
    }

    pub fn run_test(&self, test: &TestSpec) -> Readings {
        self.run(&test.command, &[&test.case])
    }

    /// Runs each listed test alone, and gives what an agent would report of it, by name.
    pub fn run_each(&self) -> BTreeMap<String, Reading> {
        let run = |adapter: &dyn Adapter, context: &Context, test: &TestSpec| {
            test.obstacle.clone().map_or(Ok(()), |obstacle| Err(SuiteError::Lab(obstacle)))?;
            let batch = Batch { command: &test.command, cases: &[&test.case], seed: SEED };
            let launch = adapter.launch(&batch, context)?;
            let Captured { exit, output } = self.execute(&launch.command)?;
            Ok(Readings::read(launch.reader, 1, &output, exit).readings.remove(&0).unwrap())
        };
        let not_run = |error: SuiteError| Reading::new(Outcome::NotRun, error.to_string());
        self.with_context(|adapter, context| {
            let tests = adapter.list(&ListRequest::default(), context).unwrap();
            let reading = |test| run(adapter, context, test).unwrap_or_else(not_run);
            tests.iter().map(|test| (test.name.clone(), reading(test))).collect()
        })
    }

    /// Makes each file in turn. Only the `inputs` may change the build.
    #[track_caller]
    pub fn assert_build_covers(&self, inputs: &[&str], outputs: &[&str]) {
        let adapter = self.open().unwrap();
        for file in inputs.iter().chain(outputs) {
            let before = adapter.build().unwrap();
            self.write_program(file, "");
            assert_eq!(adapter.build().unwrap() != before, inputs.contains(file), "{file}");
        }
    }

    /// Gives the device under test an equal one before it, on this platform.
    pub fn add_equal_card(&mut self, platform: &str) {
        let (name, platform_name) = ("pthread-Card".into(), platform.into());
        let first = DeviceInfo { name, platform_name, ..DeviceInfo::default() };
        self.devices = vec![DeviceInfo { index: 1, ..first.clone() }, first];
    }

    /// Reads `output` as if the batch's process had printed it.
    pub fn replay(&self, command: &str, cases: &[&str], output: &str, exit: Exit) -> Readings {
        Readings::read(self.launch(command, cases).unwrap().reader, cases.len(), output, exit)
    }

    pub fn execute(&self, command: &CommandLine) -> Result<Captured, SuiteError> {
        let (mut pipe, writer) = std::io::pipe().unwrap();
        let mut child = Command::new(&command.program)
            .args(&command.arguments)
            .current_dir(self.scratch().join(&command.directory))
            .env_clear()
            .env("TMPDIR", self.scratch())
            .envs(self.environment.iter().chain(&command.environment))
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .map_err(|error| SuiteError::Lab(format!("cannot start: {error}")))?;
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).unwrap();
        let status = child.wait().unwrap();
        let exit = status.code().map_or_else(|| Exit::Signal(status.signal().unwrap()), Exit::Code);
        Ok(Captured { exit, output: String::from_utf8_lossy(&bytes).into_owned() })
    }
}
