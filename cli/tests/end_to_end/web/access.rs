//! Who may read the pages, and what else is on their port.

use super::site::{FORM, Site, each, get, header, json, send};
use crate::lab::{Lab, POCL, wait_for};

const PATHS: [&str; 11] = [
    "/runs",
    "/runs/1",
    "/runs/1/result?test=api@ok&target=alpha",
    "/runs/1/timeline",
    "/runs/1/causes",
    "/compare?before=1",
    "/history?test=api@ok",
    "/search?q=ok",
    "/lab",
    "/lab/capabilities",
    "/runs/latest?level=tests",
];

#[test]
fn only_a_viewers_token_opens_the_pages() {
    let site = Site::new(Lab::with("ok\n"));
    site.lab.farm("submit --suite cts").exits(0);
    let log = site.json(PATHS[2])["result"]["attempts"][0]["log"].as_str().unwrap().to_owned();
    let agent = site.lab.url("farm/agent.url").token;
    let agent = format!("Bearer {agent}");
    for stranger in [&[][..], &[("authorization", &*agent)]] {
        for path in PATHS.into_iter().chain(["/", &log]) {
            assert!(
                header(&get(&site.url(path), stranger), "location").starts_with("/sign-in"),
                "{path}"
            );
        }
        for path in PATHS.into_iter().chain(["/home"]) {
            assert_eq!(get(&site.url(&format!("/api/v1{path}")), stranger).status(), 401, "{path}");
        }
    }

    let sign_in = |next: &str, more| {
        send(
            "POST",
            &site.url("/sign-in"),
            &[FORM, more],
            &format!("token=+{}%0D%0A&next={next}", site.token()),
        )
    };
    let answer = sign_in("//elsewhere.invalid", ("x-forwarded-proto", "https"));
    assert_eq!(header(&answer, "location"), "/");
    assert!(header(&answer, "set-cookie").contains("HttpOnly; SameSite=Lax; Secure"));
    let answer = sign_in("/lab", ("accept", "*/*"));
    let cookie = header(&answer, "set-cookie").split(';').next().unwrap();
    assert!(!cookie.contains(&site.token()));
    for path in PATHS.into_iter().chain(["/", &log]) {
        let page = get(&site.url(path), &[("cookie", &format!("other=1; {cookie}"))]);
        assert_eq!(page.status(), 200, "{path}: {}", page.body());
        assert!(header(&page, "content-security-policy").starts_with("default-src 'none'"));
    }

    site.lab.farm("token revoke reader").exits(0);
    assert_eq!(get(&site.url("/lab"), &[("cookie", cookie)]).status(), 303);
    assert_eq!(site.get("/api/v1/lab").status(), 401);
}

#[test]
fn open_pages_need_no_token_and_grpc_keeps_its_answers() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator_with("--open-pages");
    let url = |path| format!("http://{}{path}", lab.address());
    assert!(get(&url("/"), &[]).body().contains("Nothing has run yet"));
    assert_eq!(
        get(&url("/api/v1/runs/latest"), &[]).body(),
        r#"{"error":"there are no runs yet"}"#
    );
    let admin = format!("Bearer {}", lab.url("farm/admin.url").token);
    let drain = send("POST", &url("/lab/drain"), &[FORM, ("authorization", &admin)], "name=box");
    assert!(drain.status() == 403 && drain.body().contains("the pages only read"), "{drain:?}");
    assert_eq!(get(&url("/nowhere"), &[]).status(), 404);
    let call =
        send("POST", &url("/farm.v9.Later/Call"), &[("content-type", "application/grpc")], "x");
    assert_eq!(header(&call, "grpc-status"), "12");
}

#[test]
fn farm_serve_shows_what_farm_run_found() {
    let lab = Lab::new();
    lab.farm("serve --listen 127.0.0.1:0").exits(3).says("holds no runs yet");
    let tests = "--test ^math@float_exponential$ --test ^atomic@int64_base --retries 0";
    let run = |driver: &str| {
        let done = lab.farm(&format!("run {driver} {tests}"));
        assert!(matches!(done.status, Some(0 | 1)), "{}", done.stderr);
    };
    run(POCL);
    let serve = lab.start("serve --listen 127.0.0.1:0");
    serve.says("Serving");
    let link = wait_for("the link", || Some(serve.stdout()).filter(|l| l.ends_with('\n')));
    let site = link.split_once("/sign-in").unwrap().0;
    assert_eq!(get(&format!("{site}/api/v1/runs"), &[]).status(), 401);
    let answer = get(link.trim(), &[]);
    let cookie = [("cookie", header(&answer, "set-cookie").split(';').next().unwrap())];
    let data = |path: &str| json(get(&format!("{site}/api/v1{path}"), &cookie));

    let claims: serde_json::Value =
        serde_json::from_str(&lab.farm("claims 1 --json").stdout).unwrap();
    let (shown, told) =
        (&data("/lab/capabilities")["targets"][0]["claims"], &claims["targets"][0]["claims"]);
    assert_eq!(
        [each(shown, "name"), each(shown, "status")],
        [each(told, "name"), each(told, "status")]
    );
    assert!(each(shown, "status").contains("confirmed"));

    // A run may be made while it serves. Another environment makes another build of the driver.
    run(&format!("{POCL} --env POCL_MAX_PTHREAD_COUNT=1"));
    let history = "/history?test=math@float_exponential";
    let results = &data(history)["targets"][0]["results"];
    assert!(each(results, "driver_change").starts_with(" another build of driver"), "{results}");
    assert!(get(&format!("{site}{history}"), &cookie).body().contains("Worst error, in ULP"));
    let rows = &data("/runs/2?group=math&verdict=pass")["rows"];
    assert!(each(rows, "test").contains("math@float_exponential@exp2"), "{rows}");
}
