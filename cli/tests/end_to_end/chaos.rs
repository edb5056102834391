//! Real processes under random kills and broken links. `make chaos` runs the long form.

use crate::lab::{Lab, POCL, text};
use crate::proxy::Proxy;
use std::time::Duration;

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

fn verdict_of(number: u64) -> &'static str {
    match number % 100 {
        7 | 57 => "fail",
        13 => "crash",
        21 => "skip",
        _ => "pass",
    }
}

#[test]
fn every_test_ends_with_one_right_verdict() {
    let (tests, faults) = (setting("FARM_CHAOS_TESTS", 1000), setting("FARM_CHAOS_FAULTS", 15));
    let mut random = fastrand::Rng::with_seed(setting("FARM_SEED", 1));
    let line = |number| format!("t{number:05}: sleep 50; {}\n", verdict_of(number));
    let lab = Lab::with(&(0..tests).map(line).collect::<String>());
    let mut coordinator = lab.coordinator();
    let proxies = [0, 1, 2].map(|number| Proxy::new(&lab, &format!("{number}.url")));
    let agent_command =
        |n: usize| lab.agent_command(&format!("box{n}"), &format!("{POCL} --jobs 2 --url {n}.url"));
    let mut agents = [0, 1, 2].map(|number| lab.spawn(agent_command(number)));
    agents.iter().for_each(|agent| agent.says("has joined"));
    let submit = lab.start("submit --suite cts --retries 1");
    submit.says("run 1");

    for _ in 0..faults {
        std::thread::sleep(Duration::from_millis(random.u64(100..600)));
        let victim = random.usize(..3);
        if random.bool() {
            drop(coordinator);
            coordinator = lab.coordinator();
        } else {
            agents[victim].signal(rustix::process::Signal::KILL);
            agents[victim] = lab.spawn(agent_command(victim));
        }
        let proxy = &proxies[random.usize(..3)];
        match random.u8(..4) {
            0 => proxy.cut(),
            1 => proxy.freeze(true),
            _ => proxy.freeze(false),
        }
    }
    let was_open = lab.farm("runs").stdout.contains("running");
    proxies.iter().for_each(|proxy| proxy.freeze(false));

    let results = submit.end().exits(1).results();
    assert!(was_open, "the run ended before the faults did; give it more tests");
    assert_eq!(results.len() as u64, tests);
    for (number, result) in (0..).zip(results) {
        let name = format!("api@t{number:05}");
        assert_eq!(
            (text(&result["test"]), text(&result["verdict"])),
            (&*name, verdict_of(number)),
            "{result}"
        );
    }
}
