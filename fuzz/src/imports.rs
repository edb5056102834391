//! Other runners' results.

use crate::input::{expand, text};
use farm_suites::RunnerLog;

pub fn results_csv(bytes: &[u8]) {
    let phrases = &[",Pass,", ";ExpectedFail;", "0.5\n", "\"1,5\"", "1e9", "a@b", "name,status\n"];
    match farm_expectations::read_results("results.csv".as_ref(), &expand(bytes, phrases)) {
        Ok(lines) => assert!(lines.iter().all(|line| !line.result.name.is_empty())),
        Err(error) => assert!(error.to_string().contains("results.csv"), "{error}"),
    }
}

pub fn runner_log(bytes: &[u8]) {
    let phrases = &[
        "Loaded tests from x\n",
        "API (api/test_api)\n",
        "(31-Jan 23:00:00)     Running Tests: api/test_api\n",
        "     (31-Jan 23:00:00)     Running Sub Test: API\n",
        "     Compute Device Name = Card\n",
        "     a...\n",
        "     a passed\n",
        "     PASSED test.\n",
        "     (01-Feb 00:00:00)     Test API passed in ",
        "  *  (01-Feb 00:00:00)     Test API ==> FAILED: ",
        "           ==> ERROR: ",
    ];
    match RunnerLog::read("cts.log", &text(bytes, phrases)) {
        Ok(log) => assert!(!log.rows.is_empty()),
        Err(error) => assert!(error.to_string().starts_with("cts.log:"), "{error}"),
    }
}
