//! Conversions for `agents.proto`.

use super::Wire;
use crate::v1::{self, coordinator_message, listing::Fault, record::Body};
use farm_model::{LeaseId, Log, Order, Record, Results, SuiteError, TestSpec};

enumeration!(Release { Returned, Finished, AgentDied, MachineDied });
enumeration!(Health { Well, Sick, Sickened });

message!(Lease {
    id,
    device,
    driver_fingerprint,
    suite,
    suite_build,
    command,
    tests,
    exclusive,
    needs,
    cut,
    check_first,
    fresh_cache,
    whole_log,
    seed,
    priority
});
message!(Cut { at_once, coverage, shares, share });
message!(LeasedTest { case, time_limit as time_limit_us });
message!(AttemptReport {
    position, reading, started_at, duration as duration_us, slot, process, solo_arguments, beside,
    log, health
});

by_hand!(
    Log,
    Option<Vec<u8>>,
    |log| match log {
        Log::Inline(bytes) => Some(bytes),
        Log::Uploaded => None,
    },
    |wire| wire.map_or(Log::Uploaded, Log::Inline)
);

by_hand!(
    Result<Vec<TestSpec>, SuiteError>,
    v1::Listing,
    |listing| {
        let (tests, fault) = match listing {
            Ok(tests) => (tests.to_wire(), None),
            Err(SuiteError::BadInput(cause)) => (Vec::new(), Some(Fault::BadInput(cause))),
            Err(SuiteError::Lab(cause)) => (Vec::new(), Some(Fault::LabFault(cause))),
        };
        v1::Listing { ticket: 0, tests, fault, more: false }
    },
    |wire| match wire.fault {
        None => Ok(Wire::from_wire(wire.tests)),
        Some(Fault::BadInput(cause)) => Err(SuiteError::BadInput(cause)),
        Some(Fault::LabFault(cause)) => Err(SuiteError::Lab(cause)),
    }
);

impl v1::Listing {
    /// The messages that this listing travels in: one even without tests.
    pub fn into_parts(mut self) -> impl Iterator<Item = Self> {
        const PART_BYTES: usize = 16 << 10;
        let mut pages = crate::pages(std::mem::take(&mut self.tests), PART_BYTES).peekable();
        self.more = true;
        std::iter::from_fn(move || {
            let tests = self.more.then(|| pages.next().unwrap_or_default())?;
            self.more = pages.peek().is_some();
            Some(Self { tests, ..self.clone() })
        })
    }
}

impl From<Order> for coordinator_message::Body {
    fn from(order: Order) -> Self {
        match order {
            Order::Run(lease) => Self::Lease(lease.to_wire()),
            Order::Recall(lease) => Self::Recall(lease.0),
            Order::Revoke(lease) => Self::Revoke(lease.0),
            Order::Prepare(number, builds, variants) => Self::Stock(v1::Stock {
                number,
                builds: builds.to_wire(),
                variants: variants.to_wire(),
            }),
        }
    }
}

// Its lease is in the record.
message!(Results { attempts, process, late_fault, exit_unseen, coverage } |results| {} |wire| {
    lease: LeaseId::default()
});

impl v1::Record {
    pub fn new(number: u64, record: Record) -> Self {
        let (lease, body) = match record {
            Record::Started(lease) => (lease, Body::Started(v1::Started {})),
            Record::Results(results) => (results.lease, Body::Results(results.to_wire())),
            Record::Shortened(lease, positions) => {
                (lease, Body::Shortened(v1::Shortened { positions }))
            }
            Record::Released(lease, release) => (lease, Body::Released(release.to_wire())),
            Record::Voided(attempts) => {
                (LeaseId::default(), Body::Voided(v1::Voided { attempts: attempts.to_wire() }))
            }
        };
        Self { number, lease: lease.0, body: Some(body) }
    }

    /// None for a kind of record that only a later version knows.
    pub fn into_model(self) -> Option<Record> {
        let lease = LeaseId(self.lease);
        Some(match self.body? {
            Body::Started(_) => Record::Started(lease),
            Body::Results(results) => {
                Record::Results(Results { lease, ..Wire::from_wire(results) })
            }
            Body::Shortened(shortened) => Record::Shortened(lease, shortened.positions),
            Body::Released(release) => Record::Released(lease, Wire::from_wire(release)),
            Body::Voided(voided) => Record::Voided(Wire::from_wire(voided.attempts)),
        })
    }
}
