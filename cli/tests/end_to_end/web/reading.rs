//! What the pages tell someone who has read no manual.

use super::browser::Browser;
use super::site::Site;
use crate::lab::Lab;

#[test]
fn a_failure_and_its_run_explain_themselves() {
    let noise = "print 200000";
    let script = format!("loud: {noise}; fail wrong sum if exists ~/later and env BETA; {noise}\n");
    let site = Site::new(Lab::with(&script));
    site.lab.farm("submit --suite cts --title before·the·patch").exits(0);
    site.lab.write("later", "");
    site.lab.write("ci.url", site.lab.create_token("submitter").reveal());
    site.lab.farm("submit --suite cts --title with·the·patch --tag mr=7 --url ci.url").exits(1);

    let browser = site.browse("/runs/2/result?test=api@loud&target=beta");
    assert_eq!(browser.texts("#output mark"), ["ERROR: wrong sum"]);
    assert_eq!(browser.texts("#output")[0].matches("bytes are left out here").count(), 2);
    assert_eq!(browser.texts("#machine a"), ["beta"]);
    assert!(browser.has_in_view("#output mark") && browser.has_in_view("#machine a"));
    assert!(browser.texts("#cause")[0].starts_with("consistent: it happened in "));
    let same = "new: last passed in run 1, with the same driver, test suite and Linux kernel";
    assert!(browser.texts("#past")[0].starts_with(same));
    assert_eq!(browser.texts("#attempts .prose")[0], "It ran as planned.");

    browser.open(&site.url("/runs"));
    browser.shows("#run-2 .changed", "1 regression compared with run 1");
    assert_eq!(browser.texts(".runs th a"), ["Run 2: with the patch", "Run 1: before the patch"]);
    assert_eq!(browser.texts(".submitter"), ["my-submitter mr=7", "admin"]);
    let subject = &browser.texts(".subject")[0];
    assert!(subject.starts_with("cts on 2 targets alpha ") && subject.contains(", beta "));
    assert_eq!(browser.texts("#run-1 .changed"), ["Nothing earlier to compare with"]);
}

#[test]
fn two_columns_of_one_target_are_told_apart_by_their_machines() {
    let lab = Lab::with("a\n");
    let _coordinator = lab.coordinator_with("--open-pages");
    let driver = "--driver pocl=libpocl.so.2 -j 1";
    let _agents = [lab.agent("one", driver), lab.agent("two", driver)];
    lab.farm("submit --suite cts --each-device").exits(0);
    let browser = Browser::start();
    browser.open(&format!("http://{}/runs/1", lab.address()));
    assert_eq!(browser.texts("main [method=post]"), [""; 0]);
    let heads = browser.texts("#matrix .target");
    assert!(heads[0].ends_with("on one") && heads[1].ends_with("on two"), "{heads:?}");
    assert!(browser.texts(".apart")[0].contains("because the run tests each device by itself"));
    browser.follow("#matrix td:last-child a");
    assert!(browser.texts(".heading p")[0].contains("(two)"));
}
