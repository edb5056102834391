//! What people type to set up a lab or a run: selectors, URLs and the agent's TOML.

use crate::fixture::Fixture;
use crate::input::{expand, text};
use farm_model::{Device, Inventory, Selector};
use farm_proto::FarmUrl;
use std::sync::LazyLock;

pub fn selector(bytes: &[u8]) {
    let phrases = ["target=", "vendor=", "type=", "extension=", "device=", "!=", "gpu", "pocl"];
    if let Ok(selector) = text(bytes, &phrases).parse::<Selector>() {
        let device = Device { target: "pocl/é-cpu".into(), ..Device::default() };
        selector.matches(&Inventory::default(), &device);
    }
}

pub fn url(bytes: &[u8]) {
    const TOKEN: &str = "0secret0";
    let pin = format!("/sha256-{}", "aB".repeat(32));
    let phrases = ["http://", "https://", "0secret0@", "box:7878", "[::1]", &pin];
    match text(bytes, &phrases).parse::<FarmUrl>() {
        Ok(url) => {
            assert!(!url.to_string().contains('@'), "the token is shown");
            assert_eq!(url.reveal().parse(), Ok(url));
        }
        Err(error) => assert!(!error.contains(TOKEN)),
    }
}

pub fn config(bytes: &[u8]) {
    static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&[]));
    let phrases = [
        "\nname = ",
        "\nurl = ",
        "\njobs = ",
        "\nrecovery = ",
        "\npath = ",
        "\nlibrary = ",
        "\n[suites.cts]",
        "\n[drivers.a]",
        "\n[env]\n",
        "\"a/b\"",
        "\u{feff}",
    ];
    let path = FIXTURE.write("agent.toml", expand(bytes, &phrases));
    if let Err(error) = farm_agent::Config::load(&path) {
        assert!(error.contains("agent.toml:") && !error.contains('\n'), "{error}");
    }
}
