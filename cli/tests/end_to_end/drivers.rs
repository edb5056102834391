//! Telling devices and drivers apart, and knowing each again when it changes.

use crate::lab::{Done, Farm, Lab, OCLGRIND, POCL, attempts, many, text, wait_until};
use serde_json::{Value, json};
use std::process::Command;

/// An agent on PoCL under the fault layer. The variables are inherited, and so no part of the fingerprint.
fn pocl_agent(lab: &Lab, name: &str, options: &str, variables: &[(&str, &str)]) -> Farm {
    let layer = fault_layer::library();
    let options = format!("{POCL} --env OPENCL_LAYERS={} {options}", layer.display());
    let mut command = lab.agent_command(name, &options);
    command.envs(variables.iter().copied());
    let agent = lab.spawn(command);
    agent.says("has joined");
    agent
}

fn columns(done: &Done, field: &str) -> Vec<Value> {
    done.exported()["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|column| column[field].clone())
        .collect()
}

/// Each device, as its id, its position and this field of its description.
fn devices(lab: &Lab, field: &str) -> Vec<String> {
    let listing: Value = serde_json::from_str(&lab.farm("devices --json").exits(0).stdout).unwrap();
    let describe = |device: &Value| {
        format!(
            "{} {} {}",
            text(&device["id"]),
            device["info"]["index"],
            text(&device["info"][field])
        )
    };
    let mut devices: Vec<_> = listing["devices"].as_array().unwrap().iter().map(describe).collect();
    devices.sort();
    devices
}

#[test]
fn pocls_backends_are_two_targets_and_the_renamed_one_keeps_its_expectations() {
    let lab = Lab::with("known: fail\nskipped: crash");
    let _coordinator = lab.coordinator();
    let _agent = pocl_agent(&lab, "box1", "", &[("POCL_DEVICES", "basic pthread")]);
    let first = lab.farm("submit --suite cts --test known --retries 0").exits(1);
    let former = text(&columns(&first, "target")[0]).to_owned();
    assert_eq!(columns(&first, "name"), [former.clone(), format!("{former}-basic")]);
    assert_eq!(columns(&first, "former_target"), [Value::Null, json!(former)]);

    lab.write(&format!("expected/{former}/fails.txt"), "api@known,Fail\n");
    lab.write(&format!("expected/{former}/skips.txt"), "api@skipped\n");
    let submit = format!(
        "submit --suite cts --expectations expected --device target={former},device=box1/pocl/0"
    );
    lab.farm(&submit).exits(0).verdicts("known=expected_fail skipped=skip");
    lab.binary("api", "known\nskipped: crash");
    lab.farm(&submit).exits(2);
    lab.farm("baseline 3 --expectations expected").exits(0);
    lab.farm(&submit).exits(0).verdicts("known=pass skipped=skip");
    assert_eq!(lab.read(&format!("expected/{former}/fails.txt")), "api@known,Fail\n");
}

#[test]
fn devices_share_a_column_only_if_they_report_the_same() {
    let lab = Lab::with("a");
    let _coordinator = lab.coordinator();
    let faults = [("box1", ""), ("box2", "low_limit"), ("box3", "advertise=cl_x"), ("box4", "")];
    let _agents =
        faults.map(|(name, fault)| pocl_agent(&lab, name, "", &[(fault_layer::VARIABLE, fault)]));
    let done = lab.farm("submit --suite cts").exits(0);
    let expected =
        [json!(["box1/pocl/0", "box4/pocl/0"]), json!(["box2/pocl/0"]), json!(["box3/pocl/0"])];
    assert_eq!(columns(&done, "devices"), expected);
    assert_eq!(columns(&done, "kernels")[0]["box4"], columns(&done, "host")[0]["kernel"]);
}

#[test]
fn a_rebuilt_library_beneath_the_icd_is_another_driver() {
    let lab = Lab::with("a: pid ~/a; await ~/go; fail if exists ~/broken");
    let rebuild = |source: &str| {
        lab.write("compiler.c", source);
        let cc = ["-shared", "-fPIC", "compiler.c", "-o", "new.so"];
        assert!(Command::new("cc").args(cc).current_dir(lab.path("")).status().unwrap().success());
        std::fs::rename(lab.path("new.so"), lab.path("libcompiler.so")).unwrap();
    };
    rebuild("int build = 1;");
    let _coordinator = lab.coordinator();
    let (layer, compiler) = (fault_layer::library(), lab.path("libcompiler.so"));
    let fault = format!("{}=load={}", fault_layer::VARIABLE, compiler.display());
    let options = format!("{OCLGRIND} --env OPENCL_LAYERS={} --env {fault}", layer.display());
    let agent = lab.agent("box1", &options);
    let submit = lab.start("submit --suite cts --device-wait 1s");
    lab.pid("a");
    rebuild("int build = 2;");
    lab.write("go", "");
    let old = submit.end().exits(3).verdicts("a=not_run");

    let new = lab.farm("submit --suite cts").exits(0);
    assert_ne!(columns(&old, "driver_fingerprint"), columns(&new, "driver_fingerprint"));
    let libraries = columns(&new, "device")[0]["libraries"].to_string();
    assert!(libraries.contains("libLLVM") && !libraries.contains("libc.so"), "{libraries}");
    drop(agent);
    let agent = lab.agent("box1", &options);
    let again = lab.farm("submit --suite cts").exits(0);
    assert_eq!(columns(&again, "driver_fingerprint"), columns(&new, "driver_fingerprint"));

    // Another agent takes the libraries from the user's cache, as long as they are the same.
    let is_same_driver = |state: &str| {
        let done = lab.farm(&format!("run --state {state} {options} --suite cts=cts --retries 0"));
        columns(&done, "driver_fingerprint") == columns(&new, "driver_fingerprint")
    };
    assert!(is_same_driver("same"));

    drop(agent);
    rebuild("int build = 3;");
    assert!(!is_same_driver("rebuilt"));
    lab.write("broken", "");
    let _agent = lab.agent("box1", &options);
    let changes =
        lab.farm("submit --suite cts --retries 0").exits(1).result("api@a")["past"].to_string();
    lab.farm("diff 3 4").says("library libcompiler.so");
    assert!(
        changes.contains("library libcompiler.so") && !changes.contains("libLLVM"),
        "{changes}"
    );
}

#[test]
fn a_second_state_folder_learns_a_drivers_libraries_from_the_users_cache() {
    let lab = Lab::with("a");
    let run = |state: &str| {
        let mut command = lab.command(&format!("run --state {state} {POCL} --suite cts=cts"));
        command.env("XDG_CACHE_HOME", lab.path("cache"));
        columns(&lab.spawn(command).end().exits(0), "device")[0]["libraries"].to_string()
    };
    // Only the linker loads this one, and a warm compiler cache starts no linker.
    assert!(run("first").contains("libbfd"));
    let file = lab.path("cache/farm/drivers").read_dir().unwrap().next().unwrap().unwrap();
    let written = file.metadata().unwrap().modified().unwrap();
    assert!(run("second").contains("libbfd") && run("third").contains("libbfd"));
    assert_eq!(file.metadata().unwrap().modified().unwrap(), written);
}

#[test]
fn devices_that_change_places_are_probed_again_and_keep_their_ids() {
    let lab = Lab::with(&many(4, "record ~/ran"));
    let _coordinator = lab.coordinator();
    let fault = format!("reverse_devices={}", lab.path("reversed").display());
    let agent = pocl_agent(
        &lab,
        "box1",
        "",
        &[("POCL_DEVICES", "basic pthread"), (fault_layer::VARIABLE, &fault)],
    );
    let before = devices(&lab, "name");
    lab.write("reversed", "");
    let done = lab.farm("submit --suite cts --device box1/pocl/0 --device-wait 20s").exits(0);
    assert!(
        done.results().iter().all(|result| attempts(result, "outcome") == ["pass"]),
        "{}",
        done.stdout
    );
    assert!(
        lab.read("ran").lines().rev().take(4).all(|line| line.ends_with(" 1")),
        "{}",
        lab.read("ran")
    );
    assert_eq!(
        devices(&lab, "name"),
        [before[0].replace("/0 0", "/0 1"), before[1].replace("/1 1", "/1 0")]
    );
    assert!(!agent.stderr().contains("quarantined"));
}

#[test]
fn equal_cards_go_by_their_vendors_addresses_when_they_swap_or_one_drops_out() {
    let lab = Lab::with("a: fail if exists ~/gone\nb: crash if first 1 ~/count");
    let _coordinator = lab.coordinator();
    let [reversed, gone] = ["reversed", "gone"].map(|flag| lab.path(flag).display().to_string());
    let fault = format!("amd_topology,reverse_devices={reversed},hide_first_device={gone}");
    let agent = pocl_agent(
        &lab,
        "box1",
        "--jobs 1",
        &[("POCL_DEVICES", "pthread pthread"), (fault_layer::VARIABLE, &fault)],
    );
    let card =
        |number, position| format!("box1/pocl/{number} {position} 0000:c{}:02.1", number + 1);
    assert_eq!(devices(&lab, "pci_address"), [card(0, 0), card(1, 1)]);

    lab.write("reversed", "");
    lab.farm("submit --suite cts --test @b --retries 0 --device box1/pocl/0")
        .exits(0)
        .verdicts("b=pass");
    assert_eq!(devices(&lab, "pci_address"), [card(0, 1), card(1, 0)]);

    lab.write("gone", "");
    let submit = lab.start("submit --suite cts --test @a --retries 0 --device box1/pocl/0");
    agent.says("box1/pocl/0 is quarantined");
    wait_until("the card to leave the list", || devices(&lab, "pci_address") == [card(1, 0)]);
    std::fs::remove_file(gone).unwrap();
    submit.end().exits(0).verdicts("a=pass");
    assert_eq!(devices(&lab, "pci_address"), [card(0, 1), card(1, 0)]);
}

#[test]
fn nvidias_own_queries_give_an_address_too() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let _agent = pocl_agent(&lab, "box1", "", &[(fault_layer::VARIABLE, "nvidia_topology")]);
    assert_eq!(devices(&lab, "pci_address"), ["box1/pocl/0 0 0003:c1:06.0"]);
}
