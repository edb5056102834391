//! The pages of a run that is open, and of a lab that loses its agents.

use super::browser::Browser;
use super::site::{Site, each};
use crate::lab::Lab;
use rustix::process::Signal;

#[test]
fn an_open_runs_matrix_stays_as_it_was_opened() {
    let lab = Lab::with("a\n");
    lab.binary("events", "waits: await ~/go\n");
    let site = Site::new(lab);
    site.lab.farm("submit --suite cts --device driver=alpha --detach").exits(0);
    let browser = site.browse("/runs/latest");
    let subject = || browser.texts("#matrix thead th:first-child");
    site.lab.write("go", "");
    site.lab.farm("submit --suite cts --device driver=beta").exits(0);
    browser.shows("h1", "Run 1 ✓ as expected");
    assert_eq!(subject(), ["Test"]);
    browser.open(&site.url("/runs/1"));
    assert_eq!(subject(), ["Group"]);
}

/// Holds the counts at the top against the rows.
fn census(browser: &Browser) -> Vec<String> {
    let (rows, counts) = (browser.texts(".devices .badge"), browser.texts("#census dd"));
    let states = ["ready", "busy", "out of service", "offline"];
    let counted = states.map(|state| rows.iter().filter(|row| row.ends_with(state)).count());
    assert_eq!(counts[..4], counted.map(|count| count.to_string()), "{rows:?}");
    counts
}

#[test]
fn agents_that_stop_or_die_show_in_the_lab_and_the_timeline() {
    let mut site = Site::new(Lab::with("waits: await ~/never\n"));
    site.lab.farm("submit --suite cts --device driver=beta --detach").exits(0);
    let browser = site.browse("/lab");
    browser.shows("#agent-beta .work", "api@waits");
    assert_eq!(census(&browser), ["1", "1", "0", "0", "1"]);
    browser.open(&site.url("/runs/1/timeline"));
    assert!(browser.texts(".lanes .running title")[0].starts_with("api@waits: running for"));

    let [alpha, beta] = [site.agents.remove(0), site.agents.remove(0)];
    alpha.signal(Signal::TERM);
    beta.signal(Signal::KILL);
    alpha.end();
    browser.open(&site.url("/lab"));
    browser.shows("#agent-alpha .absence", "its agent was stopped since 20");
    browser.shows("#agent-beta .absence", "its agent went away without notice");
    assert!(browser.texts("#agent-beta .absence small")[0].starts_with("since 20"));
    assert_eq!(census(&browser), ["0", "0", "0", "2", "0"]);

    let is_drawn_as_lost = || {
        browser.open(&site.url("/runs/1/timeline"));
        assert!(browser.texts(".lanes .lost title")[0].starts_with("api@waits: lost after"));
        assert_eq!(each(&site.json("/runs/1/timeline")["devices"][0]["lanes"][0], "state"), "lost");
    };
    is_drawn_as_lost();
    site.lab.farm("cancel 1").exits(0);
    is_drawn_as_lost();
}
