//! Conversions for `builds.proto`.

use super::Wire;
use crate::v1::build;
use farm_model::BuildRole;

message!(Build { id, role, files, bytes, current, pushed_at, used_at, pushes });
message!(Push { number, commit });
message!(BuildStatus { build, used_by, expires_at });

by_hand!(
    BuildRole,
    Option<build::Role>,
    |role| Some(match role {
        BuildRole::Suite { kind } => build::Role::Suite(build::Suite { kind }),
        BuildRole::Driver { icd, env } => build::Role::Driver(build::Driver { icd, env }),
    }),
    |wire| match wire {
        Some(build::Role::Suite(build::Suite { kind })) => BuildRole::Suite { kind },
        Some(build::Role::Driver(build::Driver { icd, env })) => BuildRole::Driver { icd, env },
        None => BuildRole::Suite { kind: "unknown".into() },
    }
);
