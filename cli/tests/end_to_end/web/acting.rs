//! The pages' buttons: who has which, what they do, and that nobody else can press them.

use super::browser::Browser;
use super::site::{FORM, Site, each, get, header, send};
use crate::lab::{Lab, text};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

const BUTTONS: &str = ".actions > form > button, .actions summary";
const SCRIPT: &str = "
bad: fail wrong sum if env BETA
good
waits: await ~/never if exists ~/later
";

fn switch_to(site: &Site, browser: &Browser, token: &str, path: &str) {
    browser.open(&site.url(&format!("/sign-in?token={token}&next={path}")));
}

/// Opens the question of the button for this URL, types into its last field, and confirms.
fn answer(browser: &Browser, url: &str, typed: &str) {
    let question = format!("details[data-key^='{url}']");
    browser.click(&format!("{question} summary"));
    if !typed.is_empty() {
        browser.click(&format!("{question} label:last-of-type input"));
        browser.press(typed);
    }
    browser.follow(&format!("{question} button"));
}

fn press(browser: &Browser, url: &str) {
    browser.follow(&format!("form[action^='{url}'] button"));
}

#[test]
fn each_role_has_its_buttons_and_they_act() {
    let site = Site::new(Lab::with(SCRIPT));
    site.lab.farm("submit --suite cts --retries 0 --seed 7").exits(1);
    let browser = site.browse("/");
    for path in ["/runs/1", "/runs/1/result?test=api@bad&target=beta", "/lab"] {
        browser.open(&site.url(path));
        assert_eq!(browser.texts("main [method=post]"), [""; 0], "{path}");
    }
    let submitter = site.lab.create_token("submitter").token;
    switch_to(&site, &browser, &submitter, "/runs/1");
    assert_eq!(browser.texts(BUTTONS), ["Run the failures again", "Pin…", "Run these again…"]);
    pin(&site, &browser);
    run_again(&site, &browser);
    hold_devices(&site, &browser, &submitter);
    retire(site, &browser);
}

fn retire(mut site: Site, browser: &Browser) {
    site.agents.pop();
    browser.shows("#agent-beta .actions", "Retire…");
    answer(browser, "/lab/retire?name=beta", "");
    assert_eq!(browser.texts("#agent-beta"), [""; 0]);
    assert_eq!(each(&site.json("/lab")["agents"], "name"), "alpha");
}

fn pin(site: &Site, browser: &Browser) {
    answer(browser, "/runs/1/pin", "<b>the release</b>");
    assert!(browser.texts("#pin")[0].ends_with(": <b>the release</b>"));
    site.lab.farm("pin").exits(0).says("the release");
    press(browser, "/runs/1/unpin");
    assert_eq!(browser.texts("#pin"), [""; 0]);
}

fn run_again(site: &Site, browser: &Browser) {
    // Of the run that the browser has come to: its submitter, and its tests on their drivers.
    let started = |run: u32, status| {
        assert_eq!(browser.place(), format!("/runs/{run}"));
        let exported = site.lab.farm(&format!("watch {run}")).exits(status).exported();
        assert_eq!(exported["run"]["submitter"], "my-submitter");
        let results = exported["results"].as_array().unwrap().iter();
        let driver = |target: &str| target.split('/').next().unwrap().to_owned();
        let results =
            results.map(|r| format!("{}:{}", text(&r["test"]), driver(text(&r["target"]))));
        Vec::from_iter(results).join(" ")
    };
    press(browser, "/runs/1/again/failures");
    assert_eq!(started(2, 1), "api@bad:beta");
    browser.open(&site.url("/runs/1/result?test=api@good&target=alpha"));
    press(browser, "/runs/1/again/test");
    assert_eq!(started(3, 0), "api@good:alpha");

    site.lab.write("later", "");
    browser.open(&site.url("/runs/1?q=waits"));
    answer(browser, "/runs/1/again/shown", "");
    assert_eq!(browser.texts(BUTTONS), ["Cancel…", "Pin…"]);
    answer(browser, "/runs/4/cancel", "");
    assert_eq!(browser.texts("h1 .badge"), ["? cancelled"]);
    assert_eq!(started(4, 3), "api@waits:alpha api@waits:beta");
}

fn hold_devices(site: &Site, browser: &Browser, submitter: &str) {
    let buttons = || browser.texts("#agent-beta .actions > form > button, #agent-beta summary");
    browser.open(&site.url("/lab"));
    assert_eq!(buttons(), ["Reserve…"]);
    answer(browser, "/lab/reserve?name=beta/", "a race");
    let absence = &browser.texts("#agent-beta .absence")[0];
    assert!(absence.contains("reserved by my-submitter: a race since 20"), "{absence}");
    site.lab.farm("devices").says("reserved for my-submitter until");
    switch_to(site, browser, &site.lab.create_token("pusher").token, "/lab");
    assert_eq!(buttons(), [""; 0]);
    switch_to(site, browser, submitter, "/lab");
    press(browser, "/lab/release");
    assert_eq!(browser.texts(".absence"), [""; 0]);

    switch_to(site, browser, &site.lab.url("farm/admin.url").token, "/lab");
    assert_eq!(buttons(), ["Drain the machine…", "Reserve…", "Drain…"]);
    answer(browser, "/lab/drain?name=beta", "a new fan");
    browser.shows("#agent-beta .absence", "its machine was drained by admin: a new fan since 20");
    site.lab.farm("submit --suite cts --device driver=beta").exits(3).says("a new fan");
    press(browser, "/lab/resume");
    assert_eq!(browser.texts(".absence"), [""; 0]);
}

/// Serves one page on another port of this host, to which browsers send the lab's cookie too.
fn neighbour(page: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let serve = move |mut stream: std::net::TcpStream| {
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        let _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}");
    };
    std::thread::spawn(move || {
        // A browser opens connections that it never uses.
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            std::thread::spawn(move || serve(stream));
        }
    });
    url
}

#[test]
fn a_forged_request_does_nothing() {
    let site = Site::new(Lab::with(SCRIPT));
    let (admin, browser) = (site.lab.url("farm/admin.url").token, Browser::start());
    switch_to(&site, &browser, &admin, "/lab");
    let seal = browser.value("document.querySelector('[name=seal]').value");
    let (drain, seal) = (site.url("/lab/drain?name=beta"), text(&seal));
    browser.open(&neighbour(format!(
        "<form method=post action='{drain}'><button name=seal value={seal}>Go</button></form>"
    )));
    browser.follow("button");
    browser.shows("main", "came from a page of another site");

    let cookie_of = |token: &str| {
        let answer = get(&site.url(&format!("/sign-in?token={token}")), &[]);
        header(&answer, "set-cookie").split(';').next().unwrap().to_owned()
    };
    let [own, submitters, viewers] =
        [admin, site.lab.create_token("submitter").token, site.token()].map(|t| cookie_of(&t));
    let only_the_hash = own.split_once('.').unwrap().0;
    let (home, elsewhere) = (site.url(""), "http://elsewhere.invalid");
    let post = |cookie: &str, origin: &str, seal: &str| {
        send(
            "POST",
            &drain,
            &[FORM, ("cookie", cookie), ("origin", origin)],
            &format!("seal={seal}"),
        )
    };
    for (cookie, origin, seal, why) in [
        (&*own, elsewhere, seal, "another site"),
        (&own, "null", seal, "another site"),
        (&own, &home, "", "not made for you"),
        ("other=1", &home, seal, "not signed in"),
        (only_the_hash, &home, seal, "with the role viewer"),
        (&viewers, &home, seal, "with the role viewer"),
        (&submitters, &home, seal, "with the role submitter"),
    ] {
        let answer = post(cookie, origin, seal);
        assert!(answer.status() == 403 && answer.body().contains(why), "{why}: {answer:?}");
    }
    assert_eq!(get(&format!("{drain}&seal={seal}"), &[("cookie", &own)]).status(), 405);
    let holds = || site.json("/lab")["devices"][1]["holds"].take();
    assert_eq!(holds(), json!([]));
    assert_eq!(post(&own, &home, seal).status(), 303);
    assert_eq!(each(&holds(), "by"), "admin");
}
