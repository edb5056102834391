//! Keeps tests that share a resource or a fixture apart, on all of an agent's hardware.

use farm_model::{SuiteError, text};
use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// Below the five minutes after which the coordinator may take a silent lease for stuck.
pub const LONGEST_WAIT: Duration = Duration::from_secs(4 * 60);

#[derive(Default)]
pub struct Locks {
    held: Mutex<BTreeSet<String>>,
    freed: Condvar,
}

/// Frees its locks when it is dropped.
pub struct Held {
    locks: Arc<Locks>,
    names: BTreeSet<String>,
}

impl Locks {
    /// Takes all at once, so that two tests cannot wait for each other.
    pub fn take(self: &Arc<Self>, names: BTreeSet<String>) -> Result<Held, SuiteError> {
        let held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.freed.wait_timeout_while(held, LONGEST_WAIT, |h| !h.is_disjoint(&names));
        let (mut held, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if let Some(name) = held.intersection(&names).next() {
            return Err(SuiteError::Lab(format!(
                "it waited {} for {name}, which a test on other hardware holds; run this agent's \
                 devices one at a time, with --device",
                text::duration(LONGEST_WAIT)
            )));
        }
        held.extend(names.iter().cloned());
        Ok(Held { locks: self.clone(), names })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut held = self.locks.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.retain(|name| !self.names.contains(name));
        self.locks.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_holds_a_name_at_a_time() {
        let (locks, inside) = (Arc::<Locks>::default(), Mutex::new(()));
        let _unrelated = locks.take(["other".into()].into()).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for _ in 0..50 {
                        let _held = locks.take(["a".into(), "b".into()].into()).unwrap();
                        let _alone = inside.try_lock().unwrap();
                        std::thread::yield_now();
                    }
                });
            }
        });
    }
}
