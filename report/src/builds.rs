//! `farm builds`: the pushed suites and drivers.

use crate::terminal::{Style, Table, TableCell, Tone};
use crate::wording::{minute, some_of, time_json};
use farm_model::{Build, BuildRole, BuildStatus, ByteSize, short_digest};
use serde_json::{Value, json};

pub fn list(builds: &[BuildStatus], style: Style) -> String {
    let mut table =
        Table::new(&["name", "kind", "arch", "digest", "commit", "size", "pushed (UTC)", "state"]);
    for BuildStatus { build, used_by, expires_at } in builds {
        let fate = match expires_at {
            Some(time) => format!("expires {}", minute(*time)),
            None => format!("used by {}", used_by.join(", ")),
        };
        table.row([
            (&build.id.name).into(),
            build.role.to_string().into(),
            (&build.id.arch).into(),
            short_digest(&build.id.digest).into(),
            some_of(&Vec::from_iter(build.commits().map(|c| short_digest(c))), 2).into(),
            ByteSize(build.bytes).to_string().into(),
            minute(build.pushed_at).into(),
            match build.current {
                true => TableCell::new(Tone::Plain, format!("current, {fate}")),
                false => TableCell::new(Tone::Faint, format!("replaced, {fate}")),
            },
        ]);
    }
    table.render_or(style, "Nothing has been pushed; see `farm push`.")
}

pub fn list_json(builds: &[BuildStatus]) -> Value {
    let describe = |BuildStatus { build, used_by, expires_at }: &BuildStatus| {
        let Build { id, role, files, bytes, current, pushed_at, used_at, .. } = build;
        let mut object = json!({
            "name": id.name, "arch": id.arch, "digest": id.digest, "files": files, "bytes": bytes,
            "current": current, "pushed_at": time_json(*pushed_at), "used_at": time_json(*used_at),
            "commit": build.commits().last(), "commits": Vec::from_iter(build.commits()),
            "used_by": used_by, "expires_at": time_json(*expires_at),
        });
        match role {
            BuildRole::Suite { kind } => object["suite"] = json!({ "kind": kind }),
            BuildRole::Driver { icd, env } => object["driver"] = json!({ "icd": icd, "env": env }),
        }
        object
    };
    json!({ "builds": builds.iter().map(describe).collect::<Value>() })
}
