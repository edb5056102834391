//! What `--help` prints after the options of each command.

/// Commands, and after an empty line what else there is to say. `path` is such as `sweep add`.
pub fn of(path: &str) -> Option<&'static str> {
    Some(match path {
        "" => FARM,
        "run" => RUN,
        "submit" => SUBMIT,
        "watch" => "farm watch latest --out results",
        "cancel" => "farm cancel 42",
        "runs" => "farm runs --tag mr=812",

        "matrix" => "farm matrix latest --failing\nfarm matrix latest --changed=41",
        "triage" => "farm triage latest",
        "log" => "farm log latest api@min_max_samplers --target pocl",
        "repro" => "farm repro latest api@min_max_samplers",
        "diff" => "farm diff 41 42 --check\nfarm diff latest:pocl latest:rusticl",
        "history" => "farm history api@min_max_samplers",
        "flaky" => "farm flaky --runs 100",
        "claims" => "farm claims latest",
        "serve" => "farm serve",
        "export" => "farm export latest --out results\nfarm export 42 --submission khronos.zip",
        "baseline" => BASELINE,
        "import" => IMPORT,

        "push" | "push suite" | "push driver" => PUSH,
        "builds" => "farm builds",
        "builds remove" => "farm builds remove mesa@4f1c09e",
        "bisect" => BISECT,

        "sweep" | "sweep add" => SWEEP,
        "sweep apply" => "farm sweep apply sweeps.toml --dry-run",
        "sweep list" => "farm sweep list",
        "sweep show" => "farm sweep show nightly",
        "sweep run" => "farm sweep run nightly --out results",
        "sweep pause" => "farm sweep pause nightly",
        "sweep resume" => "farm sweep resume nightly",
        "sweep remove" => "farm sweep remove nightly",
        "pin" => "farm pin 42 --note 'Release 25.1'",
        "unpin" => "farm unpin 42",

        "coordinator" => COORDINATOR,
        "agent" => AGENT,
        "doctor" => DOCTOR,
        "devices" => "farm devices",
        "drain" => "farm drain box1 --reason 'New power supply'",
        "resume" => "farm resume box1",
        "reserve" => "farm reserve box1/nvidia/0 --for 2h --reason 'Debugging a hang'",
        "release" => "farm release box1/nvidia/0",
        "retire" => "farm retire box1",
        "token" | "token create" => "farm token create ci --role submitter",
        "token list" => "farm token list",
        "token revoke" => "farm token revoke ci",
        "backup" => "farm backup /backups/farm-monday",
        "restore" => RESTORE,
        "completions" => "farm completions bash > /etc/bash_completion.d/farm",
        "man" => "farm man --out /usr/local/share/man/man1",
        _ => return None,
    })
}

const FARM: &str = "\
farm run                                    # the built-in suite on every device here
farm run --suite cts=OpenCL-CTS/build --test '^api@'
farm triage latest                          # why did its tests fail?
farm submit --url admin.url --suite cts     # the CTS across a lab

farm COMMAND --help has each command's options, and examples.

Exit status of run, submit and watch:
  0   all as expected, flakes included
  1   unexpected failures
  2   only unexpected improvements
  3   incomplete: something did not run, nothing matched, cancelled, or no coordinator
  64  bad usage or input";

const RUN: &str = "\
farm run --device type=gpu --test svm
farm run --suite cts=OpenCL-CTS/build --out results \\
    --list OpenCL-CTS/test_conformance/opencl_conformance_tests_quick.csv
farm run --driver mine=build/libmydriver.so --env MY_DEBUG=1 --baseline mine-fails.txt
farm run --suite cts=OpenCL-CTS/build --failed-in latest --repeat 20

A target is a kind of device under one driver, such as nvidia/h100. Each test runs once on each.";

const SUBMIT: &str = "\
farm submit --suite cts --device vendor=nvidia --expectations ci/expectations --out results
farm submit --suite cts --with-driver mine --against-driver installed --budget 10m
farm submit --suite piglit --detach

A target is a kind of device under one driver, such as nvidia/h100. Each test runs once on each,
and its devices share the work.";

const BASELINE: &str = "\
farm baseline latest --expectations expected
farm run --expectations expected    # now only what differs from that run is unexpected";

const IMPORT: &str = "\
farm import results/results.csv --target nvidia/h100
farm import opencl_conformance_results_*.log --target pocl/amd-epyc

Import before the target's first run. A file that was imported before adds nothing.";

const PUSH: &str = "\
farm push suite cts OpenCL-CTS/build --name cts-main
farm push driver install --name mine --icd lib/libmine.so --env 'LD_LIBRARY_PATH={build}/lib'
farm submit --suite cts-main --with-driver mine

Only agents with allow_pushed = true, or --allow-pushed, run what is pushed.";

const BISECT: &str = "\
farm bisect api@min_max_samplers --suite cts --good mesa@4f1c09e --bad mesa@b27d3aa
farm bisect '^Images' --suite cts --device type=gpu --good mesa@4f1c09e --bad mesa

The builds are those that farm push has stored under the name, in the order of their pushing.
Exits with 0 if it has found the first bad build, and with 3 if it cannot tell.";

const SWEEP: &str = "\
farm sweep add nightly --schedule '0 2 * * *' --time-zone Europe/Berlin --suite cts --deadline 5h
farm sweep run nightly
farm sweep show nightly";

const COORDINATOR: &str = "\
farm coordinator
farm coordinator --advertise farm.example.org --keep-runs 90d

It writes two files into the state folder. Give agent.url to each agent's --url, and admin.url to
that of the other commands.";

const AGENT: &str = "\
farm agent --url agent.url --suite cts=/opt/OpenCL-CTS/build --label rack=7
farm agent --config /etc/farm/agent.toml

SIGTERM lets the running tests end first; Ctrl-C or a second signal does not.";

const DOCTOR: &str = "\
farm doctor
farm doctor --url agent.url --suite cts=/opt/OpenCL-CTS/build
sudo -u farm-agent farm doctor --config /etc/farm/agent.toml --state /var/lib/farm-agent

Run it as the agent's user, with the agent's options. It exits with 1 if it finds a problem.";

const RESTORE: &str = "\
farm restore /backups/farm-monday
farm restore /backups/farm-monday --database postgres://farm@db/farm --files /shared/farm";
