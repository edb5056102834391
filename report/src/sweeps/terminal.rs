//! `farm sweep` and `farm pin`.

use super::{changed_targets, counts, summary, time_zone, transition};
use crate::terminal::{Printout, Style, Table, TableCell, Tone};
use crate::wording::{count, instant};
use farm_model::{AppliedSweep, Comparison, Delivery, Firing, FiringState, Notify, Pin, Sweep};
use farm_model::{SweepEdit, SweepStatus, Timestamp, text};
use jiff::tz::TimeZone;

/// On the sweep's own clock: `Sat 2026-12-26 02:00 CET`.
fn local(time: Timestamp, zone: &str) -> String {
    let time = instant(time).to_zoned_datetime(time_zone(zone).unwrap_or(TimeZone::UTC));
    time.strftime("%a %Y-%m-%d %H:%M %Z").to_string()
}

pub fn next_time(sweep: &Sweep) -> String {
    sweep.next_at.map_or("paused".into(), |time| local(time, &sweep.spec.time_zone))
}

fn result(firing: &Firing) -> TableCell {
    let broke =
        firing.comparison.as_ref().is_some_and(|c| c.total(|t| t.regressions + t.new_failures) > 0);
    let tone = match firing.state {
        _ if broke => Tone::Bad,
        _ if firing.is_trouble() => Tone::Notable,
        FiringState::Finished => Tone::Good,
        _ => Tone::Plain,
    };
    TableCell::new(tone, summary(firing))
}

pub fn list(sweeps: &[SweepStatus], style: Style) -> String {
    let mut rows = Table::new(&["sweep", "schedule", "next", "suites", "latest"]);
    for SweepStatus { sweep, firings } in sweeps {
        rows.row([
            (&sweep.spec.name).into(),
            format!("{} {}", sweep.spec.schedule, sweep.spec.time_zone).into(),
            next_time(sweep).into(),
            sweep.spec.run.suites.join(", ").into(),
            firings.first().map_or("has not run yet".into(), result),
        ]);
    }
    rows.render_or(style, "There is no sweep yet; add one with `farm sweep add`.")
}

pub fn applied(sweeps: &[AppliedSweep], style: Style) -> String {
    let mut rows = Table::new(&["sweep", "change", "next"]);
    for AppliedSweep { sweep, edit } in sweeps {
        let next = if *edit == SweepEdit::Removed { String::new() } else { next_time(sweep) };
        rows.row([(&sweep.spec.name).into(), edit.as_str().into(), next.into()]);
    }
    rows.render(style)
}

pub fn show(SweepStatus { sweep, firings }: &SweepStatus, style: Style) -> String {
    let mut page = Printout::new(style);
    page.line(0, Tone::Strong, &format!("Sweep {}", sweep.spec.name));
    for (label, value) in settings(sweep).into_iter().filter(|(_, value)| !value.is_empty()) {
        page.item(&format!("  {label:14}"), Tone::Plain, &value);
    }
    if firings.is_empty() {
        page.heading(Tone::Plain, "It has not run yet.");
        return page.finish();
    }
    let zone = &sweep.spec.time_zone;
    let mut rows = Table::new(&["started", "by", "result", "webhook"]);
    for firing in firings {
        let message = firing.delivery.as_ref().map(|d| delivery(d, zone)).unwrap_or_default();
        rows.row([
            local(firing.fired_at, zone).into(),
            firing.trigger.as_str().into(),
            result(firing),
            message,
        ]);
    }
    if firings.iter().all(|firing| firing.delivery.is_none()) {
        rows.rows.iter_mut().for_each(|row| row.truncate(3));
    }
    page.gap();
    page.table(&rows);
    if let Some(firing) = firings.iter().find(|firing| firing.comparison.is_some()) {
        add_firing(&mut page, firing);
    }
    page.finish()
}

fn settings(sweep: &Sweep) -> [(&'static str, String); 10] {
    let (spec, run) = (&sweep.spec, &sweep.spec.run);
    let sets = || run.given_expectations();
    let expectations = [
        (sets().map(|set| set.baseline.len()).sum::<usize>(), "baseline line"),
        (sets().map(|set| set.skips.len()).sum(), "skip"),
        (sets().map(|set| set.flakes.len()).sum(), "flake"),
        (sets().map(|set| set.single_thread.len()).sum(), "single-thread pattern"),
    ];
    let expectations =
        expectations.into_iter().filter(|(n, _)| *n > 0).map(|(n, what)| count(n, what));
    let webhook = match (sweep.has_webhook, spec.notify) {
        (false, _) => "",
        (true, Notify::Trouble) => "told of trouble",
        (true, Notify::Always) => "told of every run",
    };
    [
        ("schedule", format!("{} {}", spec.schedule, spec.time_zone)),
        ("next", next_time(sweep)),
        ("deadline", spec.deadline.map(text::duration).unwrap_or_default()),
        ("suites", run.suites.join(", ")),
        ("list", run.listing.list.as_ref().map(|list| list.file_name.clone()).unwrap_or_default()),
        ("tests", run.tests.join(" or ")),
        ("drivers", run.with_drivers.join(", ")),
        ("devices", run.devices.join(" or ")),
        ("expectations", expectations.collect::<Vec<_>>().join(", ")),
        ("webhook", webhook.into()),
    ]
}

fn delivery(delivery: &Delivery, zone: &str) -> TableCell {
    let Some(failure) = &delivery.failure else {
        return if delivery.delivered_at.is_some() { "told" } else { "sending" }.into();
    };
    let next =
        delivery.next_try_at.map_or("given up".into(), |at| format!("next {}", local(at, zone)));
    TableCell::new(Tone::Notable, format!("try {} failed: {failure}; {next}", delivery.tries))
}

/// What a firing's run has changed.
pub fn firing(firing: &Firing, style: Style) -> String {
    let mut page = Printout::new(style);
    add_firing(&mut page, firing);
    page.finish()
}

fn add_firing(page: &mut Printout, firing: &Firing) {
    let previous = firing.comparison.as_ref().and_then(|comparison| comparison.previous);
    let since = previous.map(|run| format!(" (after run {run})")).unwrap_or_default();
    page.heading(Tone::Strong, &format!("Sweep {}, {}{since}", firing.sweep, summary(firing)));
    firing.comparison.iter().for_each(|comparison| add_comparison(page, comparison));
}

fn add_comparison(page: &mut Printout, comparison: &Comparison) {
    for target in &comparison.missing_targets {
        page.line(2, Tone::Notable, &format!("{target} is missing"));
    }
    comparison.notes.iter().for_each(|note| page.item("  warning: ", Tone::Plain, note));
    for culprit in &comparison.culprits {
        page.line(2, Tone::Notable, &crate::bisection::sentence(culprit));
    }
    for target in changed_targets(comparison) {
        let counts = counts(std::slice::from_ref(target)).join(", ");
        page.line(2, Tone::Strong, &format!("{}: {counts}", target.target));
        target.changes.iter().for_each(|change| page.line(4, Tone::Plain, change));
        for (tone, tests, total) in [
            (Tone::Bad, &target.broken, target.regressions + target.new_failures),
            (Tone::Good, &target.fixed, target.fixes),
        ] {
            for test in tests {
                page.item(&format!("    {:15} ", transition(test, comparison)), tone, &test.test);
                test.reason.iter().for_each(|reason| page.line(20, Tone::Plain, reason));
            }
            page.more(4, total as usize, tests.len());
        }
    }
}

pub fn pins(pins: &[Pin], style: Style) -> String {
    let mut rows = Table::new(&["run", "pinned", "note"]);
    for pin in pins {
        rows.row([
            pin.run.to_string().into(),
            local(pin.pinned_at, "UTC").into(),
            (&pin.note).into(),
        ]);
    }
    rows.render_or(style, "No run is pinned; keep one from retention with `farm pin RUN`.")
}
