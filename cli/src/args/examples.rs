//! What `--help` prints after the options of the main commands.

pub const FARM: &str = "\
Examples:
  farm run                                    the built-in suite on every device of this machine
  farm run --suite cts=OpenCL-CTS/build --test '^api@'
  farm coordinator                            on one machine; it writes admin.url and agent.url
  farm agent --url URL --suite cts=/opt/cts   on each machine with devices
  farm submit --url URL --suite cts --out results \\
      --list OpenCL-CTS/test_conformance/opencl_conformance_tests_quick.csv
  farm matrix latest --failing

Exit status of run, submit and watch:
  0   all as expected, flakes included
  1   unexpected failures
  2   only unexpected improvements
  3   incomplete: something did not run, nothing matched, cancelled, or no coordinator
  64  bad usage or input";

pub const RUN: &str = "\
Examples:
  farm run --device type=gpu --test svm
  farm run --suite cts=OpenCL-CTS/build --out results \\
      --list OpenCL-CTS/test_conformance/opencl_conformance_tests_quick.csv
  farm run --driver mine=build/libmydriver.so --env MY_DEBUG=1 --baseline mine-fails.txt
  farm run --suite cts=OpenCL-CTS/build --failed-in latest --repeat 20";

pub const SUBMIT: &str = "\
Examples:
  farm submit --suite cts --device vendor=nvidia --expectations ci/expectations --out results
  farm submit --suite cts --fraction 10 --max-fails 5 --priority 10
  farm watch $(farm submit --suite piglit --detach)";

pub const AGENT: &str = "\
Examples:
  farm agent --url agent.url --suite cts=/opt/OpenCL-CTS/build --label rack=7
  farm agent --config /etc/farm/agent.toml

SIGTERM lets the running tests end first; Ctrl-C or a second signal does not.";

pub const BISECT: &str = "\
Examples:
  farm bisect api@min_max_samplers --suite cts --good mesa@4f1c09e --bad mesa@b27d3aa
  farm bisect '^Images' --suite cts --device type=gpu --good mesa@4f1c09e --bad mesa

The builds are those that farm push has stored under the name, in the order of their pushing.
Exits with 0 if it has found the first bad build, and with 3 if it cannot tell.";
