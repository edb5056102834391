//! From a run's page to why a test failed: causes, backtraces, notes, live logs and files.

use super::browser::Browser;
use super::site::{Site, get, header};
use crate::lab::{Lab, POCL, text, wait_until};
use serde_json::Value;

const SCRIPT: &str = "
alike: fail clCreateBuffer failed (CL_INVALID_BUFFER_SIZE) if exists ~/later
crashes: crash if exists ~/later
known: fail clCreateBuffer failed (CL_INVALID_BUFFER_SIZE)
shifts: fail clFinish failed (CL_OUT_OF_RESOURCES) if not exists ~/later; \
        fail clFlush failed (CL_INVALID_VALUE) if exists ~/later
";
const BUG: &str = "https://bugs.example/7?a=1&b=2";

#[test]
fn causes_lead_a_run_to_its_backtraces_and_known_bugs() {
    let lab = Lab::with(SCRIPT);
    let note = format!("<img src=x> javascript:alert(1) see {BUG}.");
    lab.write("baseline.txt", format!("# {note}\napi@known,Fail\n\napi@shifts,Fail\n"));
    let site = Site::new(lab);
    let submit = "submit --suite cts --baseline baseline.txt --retries 0 --device driver=beta";
    site.lab.farm(submit).exits(0);
    site.lab.write("later", "");
    site.lab.farm(submit).exits(1);
    let told: Value = serde_json::from_str(&site.lab.farm("triage 2 --json").stdout).unwrap();
    let told = told["clusters"].as_array().unwrap();
    assert_eq!(site.json("/runs/2/causes")["clusters"].as_array().unwrap(), told);
    assert_eq!(site.json("/runs/2")["clusters"].as_array().unwrap()[..], told[..2]);

    let browser = site.browse("/runs/2");
    let signatures = Vec::from_iter(told.iter().map(|cluster| text(&cluster["signature"])));
    assert_eq!(browser.texts("#causes .reason"), signatures[..2]);
    assert!(browser.has_in_view("#causes .reason"));
    let has_the_note = |place: &str| {
        assert!(browser.texts(place)[0].ends_with(&note), "{:?}", browser.texts(place));
        assert_eq!(browser.texts(&format!("{place} a[href='{BUG}']")), [BUG]);
        assert_eq!(browser.texts("main img, a[href^=javascript]"), [""; 0]);
    };
    has_the_note("#causes .note");
    browser.follow("#causes .members");
    assert_eq!(browser.texts("#matrix tr:not(.total) th[scope=row]"), ["api@alike", "api@known"]);
    browser.follow("a.cell.fail");
    assert_eq!(browser.texts("#signature"), signatures[..1]);
    assert_eq!(browser.texts("#likeness"), ["fails like a known failure"]);
    has_the_note("#known");
    browser.open(&site.url("/runs/2/result?test=api@known&target=beta"));
    assert_eq!(browser.texts("#likeness, #backtrace"), [""; 0]);
    has_the_note("#known");

    browser.open(&site.url("/runs/2/causes"));
    assert_eq!(browser.texts("#causes .reason"), signatures);
    browser.follow("#causes li:last-child .reason");
    assert_eq!(browser.texts("h1 .badge"), ["⊘ expected fail", "fails in a new way"]);
    assert!(browser.texts("#known")[0].contains("in run 1: clFinish"));
    browser.back();
    browser.follow("#causes li:nth-child(2) .reason");
    assert_eq!(browser.texts("#backtrace summary"), ["The thread that crashed"]);
    assert!(browser.texts(".frames")[0].contains("StandIn::act"), "{:?}", browser.texts(".frames"));
    assert!(browser.has_in_view(".frames li"));
}

#[test]
fn a_hang_shows_every_thread_and_a_missing_backtrace_says_why() {
    let lab = Lab::with("hangs: hang\n");
    lab.run("--timeout 3s --retries 0").exits(1);
    lab.binary("api", "crashes: crash\n");
    let mut without_tools = lab.command(&format!("run {POCL} --suite cts=cts --retries 0"));
    without_tools.env("PATH", "");
    lab.spawn(without_tools).end().exits(1);
    let _coordinator = lab.coordinator_with("--open-pages");
    let (browser, address) = (Browser::start(), lab.address());
    browser.open(&format!("http://{address}/runs/1/result?test=api@hangs&target=pocl"));
    let threads = browser.texts("#backtrace summary");
    assert_eq!(threads[0], "The main thread, when its time ran out");
    assert!(threads[1].contains("ther thread"), "{threads:?}");
    assert!(browser.texts(".frames")[1..].concat().contains("pocl"));
    browser.open(&format!("http://{address}/runs/2/result?test=api@crashes&target=pocl"));
    assert!(browser.texts("#backtrace .notice")[0].contains("elfutils"));
}

#[test]
fn a_running_test_shows_its_log_and_then_its_result() {
    let script =
        "slow: say <img src=x>; print 9000; await ~/more; say second; print 9000; await ~/go";
    let site = Site::new(Lab::with(script));
    site.lab.farm("submit --suite cts --device driver=beta --detach").exits(0);
    let browser = site.browse("/runs/1");
    browser.shows("#running a", "api@slow");
    browser.follow("#running a");
    browser.shows("#tail", "<img src=x>");
    site.lab.write("more", "");
    browser.shows("#tail", "second");
    let beyond = "(tail => tail.firstChild.getBoundingClientRect().bottom \
        - tail.getBoundingClientRect().bottom)(document.getElementById('tail'))";
    assert!(browser.value(beyond).as_f64().unwrap() <= 0.0, "its end is out of view");

    let result = "/runs/1/result?test=api@slow&target=beta";
    assert_eq!(site.get(&format!("/api/v1{result}")).status(), 404);
    assert!(header(&site.get(result), "location").starts_with("/runs/1/live?"));
    assert_eq!(
        site.json("/runs/1/live?test=api@slow&target=beta")["running"]["device"],
        "beta/beta/0"
    );
    assert_eq!(site.get("/runs/1/live?test=api@none&target=beta").status(), 404);
    site.lab.write("go", "");
    wait_until("its result", || browser.place().starts_with("/runs/1/result?"));
    browser.shows("h1 .badge", "pass");
}

#[test]
fn a_wrappers_files_are_downloaded_and_never_shown() {
    let lab = Lab::with("a\n");
    lab.program(
        "tool",
        r#"echo a > "$FARM_FILES/a.txt"; echo '<b>' > "$FARM_FILES/b&c #.html"
        echo last > "$FARM_FILES/c.txt"; exec "$@""#,
    );
    lab.write("agent.toml", "[wrappers.tool]\ncommand = ['./tool']");
    let mut site = Site::without_agents(lab);
    site.agents.push(site.lab.agent("box", &format!("{POCL} --config agent.toml")));
    site.lab.farm("submit --suite cts --wrapper tool").exits(0);
    let browser = site.browse("/runs/1");
    browser.follow("a.cell.pass");
    assert_eq!(
        browser.texts("#files li"),
        ["a.txt 2 bytes", "b&c #.html 4 bytes", "c.txt 5 bytes"]
    );
    browser.click("#files li:nth-child(2) a");
    assert_eq!(browser.downloaded("b&c #.html"), "<b>\n");

    let attempts = site.json(&browser.place())["result"]["attempts"].take();
    let last = text(&attempts[0]["files"][2]);
    let answer = site.get(last);
    assert_eq!([answer.body(), header(&answer, "content-disposition")], ["last\n", "attachment"]);
    assert_eq!(site.get(&last.replace("c.txt", "../c.txt")).status(), 404);
    assert!(header(&get(&site.url(last), &[]), "location").starts_with("/sign-in"));
}
