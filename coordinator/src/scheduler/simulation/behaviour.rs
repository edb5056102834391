//! What the simulated tests do, and how long they take.

use farm_model::{Cut, Outcome, Reading, Subtest};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    /// Passes, and mostly waits for its device.
    Passes,
    /// Passes, and keeps one core busy.
    Computes,
    /// The same on as many cores as it gets.
    Threaded,
    /// The same in three pieces, of which one is over half.
    Cuttable,
    /// Its last piece fails.
    FailsInPiece,
    /// Its pieces pass, and leave out the case in which it fails when whole.
    FailsWhole,
    /// Passes, with the hardware to itself.
    NeedsHardware,
    Fails,
    Crashes,
    /// Fails half of the time.
    Flaky,
    KillsMachine,
    Hangs,
    /// Passes, but has come to need nearly all of its suite's limit.
    Slowed,
    /// Fails, in its subtest `bad` and not in `good`.
    FailsInSubtest,
    /// Passes, while its subtest `bad` fails half of the time.
    FlakyInSubtest,
    /// Passes, and its process crashes after its last test.
    CrashesAtExit,
    HangsAtExit,
    /// Its process crashes at exit half of the time.
    FlakyAtExit,
    /// Its process exits after the learned limits, and within the suite's.
    SlowAtExit,
}

/// What a test with pieces covers. Each of those has a third of it.
pub const COVERAGE: u32 = 3;

impl Behaviour {
    pub fn has_pieces(self) -> bool {
        matches!(self, Self::Cuttable | Self::FailsInPiece | Self::FailsWhole)
    }

    /// The part of its time that it needs on this many cores.
    pub fn share_on(self, cores: u32) -> f64 {
        match self {
            Self::Threaded => 1.0 / f64::from(cores),
            _ if self.has_pieces() && cores > 1 => 0.55,
            _ => 1.0,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct SimulatedTest {
    pub behaviour: Behaviour,
    /// What it took in earlier runs.
    pub usual: Duration,
}

impl SimulatedTest {
    pub fn learned_limit(self) -> Duration {
        Duration::from_secs(1) + self.usual
    }

    pub fn suite_limit(self) -> Duration {
        self.learned_limit() * 3
    }

    pub fn duration(self, cores: u32) -> Duration {
        match self.behaviour {
            Behaviour::Hangs => Duration::MAX,
            Behaviour::Slowed => self.suite_limit() - Duration::from_millis(100),
            behaviour => self.usual.mul_f64(behaviour.share_on(cores)),
        }
    }

    /// How long its process goes on after its last test.
    pub fn time_to_exit(self) -> Duration {
        match self.behaviour {
            Behaviour::HangsAtExit => Duration::MAX,
            Behaviour::SlowAtExit => Duration::from_secs(2),
            _ => Duration::ZERO,
        }
    }

    pub fn crashes_at_exit(self, random: &mut fastrand::Rng) -> bool {
        self.behaviour == Behaviour::CrashesAtExit
            || (self.behaviour == Behaviour::FlakyAtExit && random.bool())
    }

    pub fn covered(self, share: Cut) -> u32 {
        let pieces = (share.share..COVERAGE).step_by(share.shares as usize);
        pieces.filter(|piece| *piece < 2 || self.behaviour != Behaviour::FailsWhole).count() as u32
    }

    /// Of a try that ends by itself.
    pub fn reading(
        self,
        share: Option<Cut>,
        on_sick_device: bool,
        random: &mut fastrand::Rng,
    ) -> Reading {
        use Outcome::{Crash, Fail, Pass};
        let mut toss = || if random.bool() { Fail } else { Pass };
        // Out of order, as a suite may report them.
        let (outcome, subtests) = match self.behaviour {
            _ if on_sick_device => (Fail, vec![("symptom", Fail)]),
            Behaviour::Fails => (Fail, Vec::new()),
            Behaviour::FailsInPiece if share.is_none_or(|cut| 2 % cut.shares == cut.share) => {
                (Fail, Vec::new())
            }
            Behaviour::FailsWhole if share.is_none() => (Fail, Vec::new()),
            Behaviour::Crashes => (Crash, Vec::new()),
            Behaviour::Flaky => (toss(), Vec::new()),
            Behaviour::FailsInSubtest => (Fail, vec![("good", Pass), ("bad", Fail)]),
            Behaviour::FlakyInSubtest => (Pass, vec![("good", Pass), ("bad", toss())]),
            _ => (Pass, Vec::new()),
        };
        let subtest =
            |(name, outcome): (&str, _)| Subtest { name: name.into(), outcome, reason: None };
        Reading {
            outcome,
            subtests: subtests.into_iter().map(subtest).collect(),
            ..Reading::default()
        }
    }
}
