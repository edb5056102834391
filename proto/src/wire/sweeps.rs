//! Conversions for `sweeps.proto`.

use super::Wire;
use farm_model::{FiringId, Webhook};

enumeration!(Notify { Trouble, Always });
enumeration!(SweepEdit { Unchanged, Added, Changed, Removed });
enumeration!(Trigger { Schedule, CatchUp, Manual });
enumeration!(FiringState { NotStarted, Waiting, Running, Finished, Overdue, Cancelled, Skipped });

by_hand!(FiringId, i64, |model| model.0, |wire| Self(wire));
by_hand!(Webhook, String, |model| model.0, |wire| Self(wire));

message!(SweepSpec { name, schedule, time_zone, deadline as deadline_us, notify, run, bisect });
message!(SweepDefinition { spec, webhook });
message!(Sweep { spec, has_webhook, paused, next_at });
message!(SweepStatus { sweep, firings });
message!(AppliedSweep { sweep, edit });
message!(Firing {
    id,
    sweep,
    trigger,
    state,
    fired_at,
    deadline_at,
    ended_at,
    run,
    reason,
    comparison,
    delivery
});
message!(Comparison {
    previous,
    targets,
    missing_targets,
    unmatched_selectors,
    notes,
    culprits,
    clusters
});
message!(TargetChanges {
    target,
    compared,
    regressions,
    new_failures,
    fixes,
    not_run,
    broken,
    fixed,
    changes
});
message!(ChangedTest { suite, test, before, before_run, after, reason });
message!(Delivery { tries, next_try_at, delivered_at, failure });
message!(Pin { run, pinned_at, note });
