//! What a person does in a browser.

use super::browser::Browser;
use super::site::Site;
use crate::lab::{Lab, many, wait_until};
use fantoccini::key::Key;

const ROWS: &str = "#matrix tbody tr:not(.total) th a";

#[test]
fn a_viewer_signs_in_and_finds_what_broke() {
    let site = Site::with_two_runs();
    let browser = Browser::start();
    browser.open(&site.url("/runs/2?failing=true"));
    browser.sign_in("no-token");
    assert!(browser.texts("#error")[0].contains("unknown"));
    browser.sign_in(site.lab.read("farm/agent.url").trim());
    assert!(browser.texts("#error")[0].contains("agent's token"));
    browser.sign_in(&site.viewer);
    assert_eq!(browser.place(), "/runs/2?failing=true");
    assert_eq!(browser.value("document.cookie"), "");

    browser.follow(".brand");
    assert_eq!(browser.texts(".headline"), ["2 new failures on beta, and 1 that may be new"]);
    assert!(browser.texts(".vendor h3")[0].starts_with("beta"));
    assert_eq!(browser.texts(".failures .badge + a"), ["api@breaks", "events", "api@unskipped"]);
    assert!(browser.texts(".failures li")[0].contains("wrong sum"));

    drill_down(&site, &browser);
    filter(&site, &browser);
    use_the_keyboard(&site, &browser);
    search_from_any_page(&site, &browser);
    compare_targets(&site, &browser);

    browser.resize(390, 800);
    let paths = "/ /runs /runs/2 /runs/2?group=api /compare /runs/2/timeline /runs/2/causes /search?q=a /lab";
    for path in paths.split(' ') {
        browser.open(&site.url(path));
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.value(overflow), 0, "{path} is wider than a phone");
    }

    browser.follow("footer button");
    assert!(browser.texts("#help")[0].contains("farm token create NAME --role viewer"));
    browser.back();
    wait_until("the sign-in page", || browser.place() == "/sign-in?next=/lab");
    browser.open(&site.url("/runs"));
    assert_eq!(browser.place(), "/sign-in?next=/runs");
}

fn drill_down(site: &Site, browser: &Browser) {
    browser.open(&site.url("/runs/latest"));
    assert_eq!(browser.texts(ROWS), ["api", "events"]);
    browser.follow(ROWS);
    assert_eq!(browser.place(), "/runs/2?suite=cts&group=api");
    assert_eq!(
        browser.texts("#matrix tbody tr:not(.total) td:last-child"),
        [
            "✕ fail new",
            "≈ flake",
            "⊘ expected fail",
            "✓ pass was fail",
            "✸ crash",
            "✓ pass",
            "✕ fail"
        ]
    );
    browser.follow("a.cell.fail.has-new");
    assert!(browser.texts("#reason")[0].contains("wrong sum"));
    assert!(browser.texts("#cause")[0].starts_with("consistent"));
    assert!(browser.texts("#past")[0].contains("last passed in run 1"));
    assert!(browser.texts("#output")[0].contains("about to add"));
    assert!(browser.texts("#output mark")[0].contains("wrong sum"));
    assert!(browser.texts("#repro")[0].contains("test_api"));
    assert!(browser.texts("#attempts tbody tr").len() >= 3);
    browser.follow("a[href^='/history']");
    assert_eq!(browser.texts(".strips td"), ["✓ pass", "✓ pass", "✓ pass", "✕ fail"]);
    assert_eq!(browser.texts(".plot svg a").len(), 4);
}

fn filter(site: &Site, browser: &Browser) {
    for (filter, tests) in [
        ("new", "api@breaks events"),
        ("failing", "api@breaks api@flaky api@known api@old api@unskipped events"),
        ("differing", "api@breaks api@old api@unskipped"),
        ("changed", "api@breaks api@mended api@unskipped events"),
        ("flaky", "api@flaky"),
    ] {
        browser.open(&site.url("/runs/2"));
        assert_eq!(
            browser.texts(&format!("#filter-{filter} b")),
            [tests.split(' ').count().to_string()]
        );
        browser.follow(&format!("#filter-{filter}"));
        assert_eq!(browser.place(), format!("/runs/2?{filter}=true"));
        assert_eq!(browser.texts(ROWS).join(" "), tests, "{filter}");
    }
}

fn use_the_keyboard(site: &Site, browser: &Browser) {
    browser.open(&site.url("/runs/2?failing=true"));
    browser.press("/");
    browser.press("API@ K");
    browser.follow("main [role=search] button");
    assert_eq!(browser.texts(ROWS), ["api@breaks", "api@flaky", "api@known", "api@unskipped"]);
    assert!(browser.place().contains("failing=true"));
    browser.value(&format!("document.querySelector({ROWS:?}).focus()"));
    for key in [Key::Right, Key::Right, Key::Down] {
        browser.press(&key);
    }
    assert_eq!(browser.value("document.activeElement.title"), "flake");
}

fn search_from_any_page(site: &Site, browser: &Browser) {
    let search = |from: &str, words: &str| {
        browser.open(&site.url(from));
        browser.press("/");
        browser.press(&format!("{words}{}", Key::Enter));
        browser.shows("h1", words);
        browser.texts("#tests tbody th").join(" ")
    };
    assert_eq!(search("/nowhere", "%"), "");
    assert_eq!(search("/lab", "API ak"), "api@breaks api@flaky");
    assert_eq!(browser.texts("#tests td:last-child")[0], "✕ 1 fail ✓ 1 pass");
    browser.follow("#tests tbody a");
    assert_eq!(browser.place(), "/history?suite=cts&test=api@breaks");
}

fn compare_targets(site: &Site, browser: &Browser) {
    browser.open(&site.url("/runs/2"));
    browser.follow("#tabs a[href*=before_target]");
    let listed = |title: &str| {
        assert!(browser.texts("section h2")[0].starts_with(title), "{:?}", browser.texts("main"));
        browser.texts("section:first-of-type .differences div > a").join(" ")
    };
    assert_eq!(listed("Worse on beta/"), "api@breaks api@old api@unskipped events");
    browser.click("[name=before_target] option:last-child");
    browser.click("[name=target] option:first-child");
    browser.follow("#tools button");
    assert_eq!(listed("Better on alpha/"), "api@breaks api@old api@unskipped");
    // A crash at exit is a result only where it happens.
    assert_eq!(browser.texts("section:last-of-type .differences div > a"), ["events"]);
}

#[test]
fn pages_follow_a_run_and_leave_the_reader_in_place() {
    let lab = Lab::with(&(many(60, "pass") + "waits: await ~/go if env BETA\n"));
    let site = Site::new(lab);
    let browser = site.browse("/");
    assert_eq!(browser.texts("#empty h2"), ["Nothing has run yet"]);
    site.lab.farm("submit --suite cts --detach").exits(0);
    browser.shows("#underway .done", "of 122");

    browser.follow("nav a[href='/lab']");
    browser.shows("#agent-beta .work", "api@waits");

    browser.open(&site.url("/runs/1?group=api"));
    browser.shows("#found", "61 tests");
    browser.value("document.getElementById('search').value = 'half typed'");
    let link = "document.querySelector('a.cell[href*=t0040]')";
    browser.value(&format!(
        "(window.kept = {link}).focus(), kept.scrollIntoView({{ block: 'center' }})"
    ));
    let top = || browser.value("kept.getBoundingClientRect().top").as_f64().unwrap();
    let before = top();
    assert_eq!(browser.texts("h1 .badge"), ["▸ running"]);
    site.lab.write("go", "");
    browser.shows("h1 .badge", "as expected");
    assert_eq!(browser.texts("#matrix tr:last-child td"), ["✓ pass", "✓ pass"]);
    assert_eq!(browser.value("document.activeElement === window.kept"), true);
    assert!((top() - before).abs() < 2.0 && browser.value("scrollY > 0") == true);
    assert_eq!(browser.value("document.getElementById('search').value"), "half typed");

    browser.follow(".brand");
    site.lab.farm("token revoke reader").exits(0);
    wait_until("the page to be taken away", || browser.place() == "/sign-in?next=/");
}

#[test]
fn whatever_tests_are_named_or_print_stays_text() {
    let group = "<img src=x onerror=document.title=1>/../a?b=c&d#e%41+'\u{202e}";
    let printed = "</pre><script>document.title=1</script><img src=x>";
    let lab = Lab::with(&format!("bad: escapes; invalid-utf8; fail {printed}\nfine\n"));
    lab.write("list.csv", format!("{group},api/test_api\n..,api/test_api fine\n"));
    let site = Site::new(lab);
    let done = site.lab.farm("submit --suite cts --list list.csv --retries 0").exits(1);
    let spelled = group.replace('\u{202e}', "\\u{202e}");
    let browser = site.browse("/");
    let stays_text = |selector: &str, text: &str| {
        let (texts, place) = (browser.texts(selector), browser.place());
        assert!(texts.iter().any(|found| found.contains(text)), "{place}: {texts:?}");
        assert_eq!(browser.texts("main img, main script").len(), 0, "{place}");
        assert!(!browser.texts("html")[0].contains(['\u{202e}', '\x1b']), "{place}");
    };
    stays_text(".failures", printed);

    browser.open(&site.url("/runs/1"));
    assert_eq!(browser.texts(ROWS), ["..", &spelled]);
    browser.follow(ROWS);
    assert_eq!(browser.texts(ROWS), ["..@fine"]);
    browser.follow(".trail a");
    browser.follow("#matrix tbody tr:last-child th a");
    stays_text(".trail b", &spelled);
    browser.follow("a.cell.fail");
    stays_text("h1", &format!("{spelled}@bad"));
    stays_text("#output", printed);
    stays_text("#output", "\\u{1b}");
    let cell = site.url(&browser.place());
    browser.follow("a[href^='/history']");
    stays_text("h1", &spelled);
    browser.open(&site.url("/runs/1/timeline"));
    stays_text("#timeline title", &spelled);

    browser.open(&cell);
    browser.follow("#log a");
    assert_eq!(browser.value("document.contentType"), "text/plain");
    assert!(browser.texts("body")[0].contains(printed));

    // Away from the rest of its export, as a CI job may keep it.
    std::fs::copy(done.out.join("index.html"), site.lab.path("alone.html")).unwrap();
    browser.open(&format!("file://{}", site.lab.path("alone.html").display()));
    stays_text(".finding pre", printed);
    stays_text(".matrix", &spelled);
    assert_eq!(browser.value("getComputedStyle(document.querySelector('th')).position"), "sticky");
    browser.value("document.querySelector('a[href^=\"#group-2\"]').click()");
    wait_until("the group to open", || browser.texts("details.group[open] a.cell.fail").len() == 2);
}
