//! A lab with pages to look at, and an HTTP client for them.

use super::browser::Browser;
use crate::lab::{Farm, Lab, text};
use farm_proto::FarmUrl;
use serde_json::Value;
use ureq::http::{Request, Response};

/// Between two runs, every kind of change happens once. Only the target `beta` breaks.
const API: &str = "
breaks: say about to add; fail wrong sum if env BETA and exists ~/later
flaky: fail only at times if env BETA and exists ~/later and first 1 ~/flaky.count
known: fail as ever
mended: fail not yet if not exists ~/later
old: crash if env BETA
plain
unskipped: fail never tried before if env BETA
";
const EVENTS: &str = "fine: crash-at-exit if env BETA and exists ~/later\n";

pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

pub struct Site {
    pub agents: Vec<Farm>,
    pub coordinator: Farm,
    pub lab: Lab,
    /// The whole line of a viewer's token.
    pub viewer: String,
}

impl Site {
    /// With the targets `alpha/…` and `beta/…`, on agents of those names.
    pub fn new(lab: Lab) -> Self {
        let site = Self::without_agents(lab);
        let agent =
            |name, more| site.lab.agent(name, &format!("--driver {name}=libpocl.so.2 -j 1 {more}"));
        Self { agents: vec![agent("alpha", ""), agent("beta", "--env BETA=1")], ..site }
    }

    pub fn without_agents(lab: Lab) -> Self {
        let coordinator = lab.coordinator();
        let viewer = lab.farm("token create reader --role viewer").exits(0).stdout.trim().into();
        Self { agents: Vec::new(), coordinator, lab, viewer }
    }

    pub fn with_two_runs() -> Self {
        let lab = Lab::with(API);
        lab.binary("events", EVENTS);
        lab.write("baseline.txt", "api@known,Fail\n");
        lab.write("skips.txt", "unskipped\n");
        let site = Self::new(lab);
        let submit = "submit --suite cts --baseline baseline.txt --retries 3";
        site.lab.farm(&format!("{submit} --skips skips.txt")).exits(1);
        site.lab.write("later", "");
        site.lab.farm(submit).exits(1);
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.lab.address())
    }

    pub fn token(&self) -> String {
        self.viewer.parse::<FarmUrl>().unwrap().token
    }

    /// A browser that is signed in as the viewer.
    pub fn browse(&self, path: &str) -> Browser {
        let browser = Browser::start();
        browser.open(&self.url(path));
        browser.sign_in(&self.viewer);
        browser
    }

    /// As the viewer.
    pub fn get(&self, path: &str) -> Response<String> {
        get(&self.url(path), &[("authorization", &format!("Bearer {}", self.token()))])
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        json(self.get(&format!("/api/v1{path}")))
    }
}

/// Follows no redirection.
pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Response<String> {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
    let agent = config.http_status_as_error(false).build().new_agent();
    let request = Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = match body {
        "" => agent.run(request.body(()).unwrap()),
        body => agent.run(request.body(body).unwrap()),
    };
    response.unwrap().map(|mut body| String::from_utf8_lossy(&body.read_to_vec().unwrap()).into())
}

pub fn get(url: &str, headers: &[(&str, &str)]) -> Response<String> {
    send("GET", url, headers, "")
}

pub fn header<'a>(response: &'a Response<String>, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

#[track_caller]
pub fn json(response: Response<String>) -> Value {
    assert_eq!(response.status(), 200, "{}", response.body());
    serde_json::from_str(response.body()).unwrap()
}

/// One field of each element, with spaces between them.
#[track_caller]
pub fn each(list: &Value, field: &str) -> String {
    let values = list.as_array().unwrap().iter().map(|element| text(&element[field]));
    values.collect::<Vec<_>>().join(" ")
}
