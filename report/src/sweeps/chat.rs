//! What a webhook is sent: the firing as JSON, and a `text` in the markup that Slack, Mattermost
//! and Discord share.

use super::{changed_targets, counts, firing_json, summary, transition};
use farm_model::{Comparison, Culprit, Firing, Run, TargetChanges, text};
use serde_json::{Value, json};

/// Discord refuses a message of more than 2,000 characters, and counts them in UTF-16.
const MOST_CHARACTERS: usize = 2000;
const THE_REST: &str = "\nThe run's page has the rest.";
const MOST_TESTS: usize = 5;
const MOST_CAUSES: usize = 3;
const MOST_NAMES: usize = 5;
const LONGEST_QUOTE: usize = 160;
const LONGEST_REASON: usize = 400;
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// `site` is where the coordinator's pages are, such as `https://lab:7878`.
pub fn message(firing: &Firing, run: Option<&Run>, site: &str) -> Value {
    let url = firing.run.map_or(format!("{site}/"), |run| format!("{site}/runs/{run}"));
    let reason = firing.reason.as_deref().map(|reason| quote(reason, LONGEST_REASON));
    let summary = summary(&Firing { reason, ..firing.clone() });
    let title = run.and_then(|run| run.labels.title.as_deref());
    let title = title.map(|title| format!(" ({})", name(title))).unwrap_or_default();
    let mut text = format!("Sweep {}{title}, {summary}\n{url}", name(&firing.sweep));
    let length = |text: &str| text.encode_utf16().count();
    let limits = run.into_iter().flat_map(crate::wording::limits).map(|limit| name(&limit));
    let clusters = firing.comparison.iter().flat_map(|comparison| &comparison.clusters);
    // One that was there last night is no news.
    let clusters = clusters.filter(|cluster| cluster.new || cluster.regressions > 0);
    let causes = clusters.take(MOST_CAUSES).map(|cluster| {
        let extent = crate::triage::extent(cluster, firing.run.unwrap_or_default());
        format!("Cause {}: {extent}", name(&cluster.signature))
    });
    for line in limits.chain(causes).chain(firing.comparison.iter().flat_map(details)) {
        if length(&text) + 1 + length(&line) + length(THE_REST) > MOST_CHARACTERS {
            text += THE_REST;
            break;
        }
        text = format!("{text}\n{line}");
    }
    // Every try sends the same bytes.
    let firing = firing_json(&Firing { delivery: None, ..firing.clone() });
    // Discord reads `content`, and the others `text`.
    json!({ "format": 1, "text": text, "content": text, "url": url, "firing": firing, "run": run.map(crate::run_json) })
}

fn details(comparison: &Comparison) -> Vec<String> {
    let lists = [
        ("Missing since the run before", &comparison.missing_targets),
        ("No device for", &comparison.unmatched_selectors),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let lists = lists.map(|(label, list)| format!("{label}: {}", names(list)));
    let lines = lists.chain(comparison.culprits.iter().map(culprit));
    lines.chain(changed_targets(comparison).iter().flat_map(|t| target(t, comparison))).collect()
}

fn culprit(Culprit { target, tests, first_bad, doubt, .. }: &Culprit) -> String {
    let answer = first_bad.as_ref().map(ToString::to_string).or(doubt.clone()).unwrap_or_default();
    let label = if first_bad.is_some() { "First bad build" } else { "No build can be named" };
    format!("{label} for {} on {}: {}", names(tests), name(target), name(&answer))
}

fn target(target: &TargetChanges, comparison: &Comparison) -> Vec<String> {
    let counts = counts(std::slice::from_ref(target)).join(", ");
    let mut lines = vec![format!("{}: {counts}", name(&target.target))];
    if !target.changes.is_empty() {
        lines[0] += &format!(", with {}", name(&target.changes.join(", ")));
    }
    for test in target.broken.iter().take(MOST_TESTS) {
        let reason = test.reason.as_deref().map(|reason| format!(": {}", name(reason)));
        let (test, change) = (name(&test.test), transition(test, comparison));
        lines.push(format!("• {test} {change}{}", reason.unwrap_or_default()));
    }
    let more = (target.regressions + target.new_failures).saturating_sub(MOST_TESTS as u64);
    lines.extend((more > 0).then(|| format!("• and {more} more")));
    lines
}

fn names(names: &[String]) -> String {
    crate::wording::some_of(&names.iter().map(|text| name(text)).collect::<Vec<_>>(), MOST_NAMES)
}

fn name(text: &str) -> String {
    quote(text, LONGEST_QUOTE)
}

/// Text from a test, a driver or a user as inline code that can mention nobody and link nowhere.
/// Code alone is not enough: `<…>` and addresses are recognised even inside it.
fn quote(text: &str, limit: usize) -> String {
    let text = text::printable(text);
    let (mut quoted, mut last) = (String::from('`'), ' ');
    let mut in_mention = false;
    for c in text::shorten(&text, limit).chars() {
        let in_address = (last == '.' && c.is_alphabetic()) || (last == ':' && !c.is_whitespace());
        if in_mention || in_address || (last == '&' && !c.is_whitespace()) {
            quoted.push(ZERO_WIDTH_SPACE);
        }
        quoted.push(match c {
            '`' => '\'',
            '<' => '‹',
            '>' => '›',
            '\u{2028}' | '\u{2029}' => ' ',
            c => c,
        });
        // Inside a word, as in most tests' names, `@` mentions nobody.
        (in_mention, last) = (c == '@' && !last.is_ascii_alphanumeric(), c);
    }
    quoted + if text.is_empty() { " `" } else { "`" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use farm_model::{ChangedTest, FiringState, Outcome, RunId};

    fn text_of(targets: Vec<TargetChanges>) -> String {
        let comparison =
            Some(Comparison { previous: Some(RunId(6)), targets, ..Comparison::default() });
        let (sweep, state, run) = ("nightly".into(), FiringState::Finished, Some(RunId(7)));
        let firing = Firing { sweep, state, run, comparison, ..Firing::default() };
        message(&firing, None, "http://lab")["text"].as_str().unwrap().into()
    }

    fn broken(name: &str, regressions: u64) -> TargetChanges {
        let (before, before_run) = (Some(Outcome::Pass), Some(RunId(6)));
        let (test, reason) = (name.into(), Some(name.into()));
        let test = ChangedTest {
            test,
            reason,
            before,
            before_run,
            after: Outcome::Fail,
            ..ChangedTest::default()
        };
        let broken = vec![test; regressions.min(20) as usize];
        TargetChanges { target: "pocl/cpu".into(), regressions, broken, ..TargetChanges::default() }
    }

    #[test]
    fn an_ordinary_name_stays_as_it_is() {
        assert_eq!(
            text_of(vec![broken("api@min_max", 1)]),
            "Sweep `nightly`, run 7: 1 regression\nhttp://lab/runs/7\n`pocl/cpu`: 1 regression\n\
             • `api@min_max` pass → fail: `api@min_max`"
        );
    }

    #[test]
    fn a_name_can_neither_mention_nor_link_nor_leave_its_quotes() {
        let name =
            "` <!channel> <@U1> @here\n-@all [x](https://a.test) www.b.test &lt;!here&gt; :x:";
        let text = text_of(vec![broken(name, 1)]);
        let line = text.lines().last().unwrap();
        for active in ["<", ">", "@here", "@all", "@U1", "://", ".test", "&lt;", ":x:"] {
            assert!(!line.contains(active), "{active} in {line}");
        }
        assert_eq!((text.lines().count(), line.matches('`').count()), (4, 4));
    }

    #[test]
    fn a_disaster_fits_one_message_with_the_worst_target_first() {
        let text = text_of((1..=50).map(|n| broken(&"x.".repeat(2000), n * 1000)).collect());
        assert!(text.encode_utf16().count() <= 2000, "{text}");
        assert_eq!(text.lines().nth(2), Some("`pocl/cpu`: 50000 regressions"));
        assert!(text.ends_with("has the rest."), "{text}");
        assert!(text_of(vec![broken("x", 50_000)]).ends_with("and 49995 more"));
    }
}
