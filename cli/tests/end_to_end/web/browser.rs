//! Headless Chromium, driven through chromedriver. Both are found on `PATH`.

use crate::lab::{wait_for, wait_until};
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::process::{Child, Command};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
     --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser {
    client: Client,
    runtime: Runtime,
    driver: Driver,
}

/// Dropping it kills it.
struct Driver {
    process: Child,
    folder: TempDir,
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Browser {
    pub fn start() -> Self {
        let path = std::env::var_os("PATH").unwrap();
        let mut places = std::env::split_paths(&path).map(|folder| folder.join("chromium"));
        let chromium = places.find(|program| program.exists()).expect("install chromium");
        let folder = TempDir::new().unwrap();
        let log = folder.path().join("log");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", folder.path()).stdout(File::create(&log).unwrap());
        let process = command.spawn().expect("install chromium-driver");
        let mut driver = Driver { process, folder };
        let port: u16 = wait_for("chromedriver to listen", || {
            let said = fs::read_to_string(&log).unwrap();
            assert!(driver.process.try_wait().unwrap().is_none(), "chromedriver ended: {said}");
            said.split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });

        let mut flags: Vec<_> = FLAGS.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", driver.folder.path().join("profile").display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let prefs = json!({ "download.default_directory": driver.folder.path() });
        let options = json!({ "binary": chromium, "args": flags, "prefs": prefs });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([("goog:chromeOptions".into(), options)].into_iter().collect());
        let runtime = Runtime::new().unwrap();
        let client =
            runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        let browser = Self { client, runtime, driver };
        browser.resize(1200, 800);
        browser
    }

    pub fn resize(&self, width: u32, height: u32) {
        self.runtime.block_on(self.client.set_window_size(width, height)).unwrap();
    }

    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    /// The path and query.
    pub fn place(&self) -> String {
        self.value("location.pathname + location.search").as_str().unwrap().into()
    }

    /// Of an expression in the page.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.runtime.block_on(self.client.execute(&script, Vec::new())).unwrap()
    }

    /// What each element that the selector finds reads as, with its spaces evened out.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all =
            format!("[...document.querySelectorAll({})].map(e => e.textContent)", json!(selector));
        let texts: Vec<String> = serde_json::from_value(self.value(&all)).unwrap();
        texts.iter().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// Waits until an element that the selector finds holds the text.
    pub fn shows(&self, selector: &str, text: &str) {
        let holds = || self.texts(selector).iter().any(|found| found.contains(text));
        wait_until(&format!("{text:?} in {selector}"), holds);
    }

    /// Whether the first element that the selector finds can be seen without scrolling.
    pub fn has_in_view(&self, selector: &str) -> bool {
        self.value(&format!(
            "(e => (r => e.contains(document.elementFromPoint(r.x + 2, r.y + r.height / 2)))\
             (e.getClientRects()[0]))(document.querySelector({}))",
            json!(selector)
        )) == true
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let element =
            self.runtime.block_on(self.client.find(Locator::Css(selector))).expect(selector);
        self.runtime.block_on(element.click()).unwrap();
    }

    /// Waits for a download, which gets its name once it is whole.
    pub fn downloaded(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.driver.folder.path().join(name)).ok();
        wait_for(name, || read().filter(|content| !content.is_empty()))
    }

    pub fn back(&self) {
        self.runtime.block_on(self.client.back()).unwrap();
    }

    /// Clicks what leads to another page, and waits for that.
    #[track_caller]
    pub fn follow(&self, selector: &str) {
        self.value("window.isLeft = true");
        self.click(selector);
        wait_until("the next page", || {
            self.value("!window.isLeft && document.readyState === 'complete'") == true
        });
    }

    /// Types into whatever has the focus.
    pub fn press(&self, keys: &str) {
        let element = self.runtime.block_on(self.client.active_element()).unwrap();
        self.runtime.block_on(element.send_keys(keys)).unwrap();
    }

    pub fn sign_in(&self, pasted: &str) {
        self.value("document.getElementById('token').focus()");
        self.press(pasted);
        self.follow("main button");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}
