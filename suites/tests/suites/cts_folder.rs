//! Finding a CTS's binaries, the digest of its build, and the cache of its listings.

use crate::fixture::Fixture;
use std::fs;

#[test]
fn a_build_folder_its_tests_and_a_flat_folder_all_serve() {
    let mut fixture = Fixture::cts(&[("test_conformance/api/test_api", "x")]);
    let build = fixture.open().unwrap().build().unwrap();
    for folder in ["", "test_conformance", "api"] {
        fixture.suite.push(folder);
        assert_eq!(fixture.names(None), ["api@x"]);
        assert_eq!(fixture.run_test(&fixture.list(Some("API,api/test_api"))[0]).summary(1), "pass");
        assert_eq!(fixture.open().unwrap().build().unwrap() == build, folder != "api");
    }
}

#[test]
fn a_wrong_path_or_kind_is_refused_at_once() {
    let mut fixture = Fixture::new("cts");
    let complaint = |fixture: &Fixture| fixture.open().err().unwrap().to_string();
    fixture.write("api/test_api.cpp", "");
    assert!(complaint(&fixture).contains("no program named test_*"));
    fixture.suite.push("gone");
    assert!(complaint(&fixture).contains("No such file"));
    fixture.kind = "deqp";
    assert!(complaint(&fixture).contains("use one of cts"));
}

#[test]
fn a_binary_that_cannot_run_holds_up_only_its_row() {
    let fixture = Fixture::cts(&[("test_good", "x")]);
    fixture.write("test_plain", "");
    fixture.write_program("test_broken", "echo libx.so: cannot open; exit 127");
    let tests = fixture.list(Some("A,gl/test_gl\nB,test_plain\nC,test_broken\nD,test_good"));
    let expected = [("A", "is missing"), ("B", "not executable"), ("C", "libx.so")];
    for (test, (name, cause)) in tests.iter().zip(expected) {
        assert!(test.name == name && test.obstacle.as_ref().unwrap().contains(cause), "{test:?}");
    }
    assert_eq!((tests[3].name.as_str(), &tests[3].obstacle), ("D@x", &None));
}

#[test]
fn a_listing_is_kept_until_the_binary_changes() {
    let fixture = Fixture::new("cts");
    fixture.write_program("test_a", r"printf '\tx\n'");
    assert_eq!([fixture.names(None), fixture.names(None)], [["a@x"], ["a@x"]]);
    assert_eq!(fixture.captures.get(), 1);
    fixture.write_program("test_a", r"printf '\ty\n'");
    assert_eq!(fixture.names(None), ["a@y"]);
}

#[test]
fn the_digest_follows_programs_and_inputs_only() {
    let create = || {
        let fixture = Fixture::new("cts");
        fixture.write_program("a/test_a", "one");
        fixture.write("a/spirv_bin/k.spv64", "one");
        fixture
    };
    let fixture = create();
    let adapter = fixture.open().unwrap();
    // Digests are remembered only for files that are older than a tick of the clock.
    let settled_build = || {
        std::thread::sleep(std::time::Duration::from_millis(30));
        adapter.build().unwrap()
    };
    let mut builds = vec![settled_build()];
    assert_eq!(builds[0], create().open().unwrap().build().unwrap());

    for litter in ["a/CMakeFiles/test_a", "a/main.o", "a/Makefile", "a/k.spv", "a/test_a.log"] {
        fixture.write(litter, "");
    }
    assert_eq!(settled_build(), builds[0]);

    let changes: [&dyn Fn(); 4] = [
        &|| drop(fixture.write("a/test_a", "#!/bin/sh\ntwo\n")),
        &|| drop(fixture.write("a/spirv_bin/k.spv64", "two")),
        &|| fixture.write_program("b/test_b", ""),
        &|| fs::remove_file(fixture.suite.join("a/test_a")).unwrap(),
    ];
    for change in changes {
        change();
        let at_once = adapter.build().unwrap();
        assert!(!builds.contains(&at_once));
        assert_eq!(settled_build(), at_once);
        builds.push(at_once);
    }
}

#[test]
fn variables_of_suites_are_told_from_those_of_drivers() {
    let suites = ["CL_WIMPY_MODE", "CL_DEVICE_INDEX", "GTEST_FILTER", "PIGLIT_CL_VERSION"];
    let drivers = ["CL_CONFIG_CPU_TARGET_ARCH", "POCL_DEVICES", "RUSTICL_ENABLE", "PATH"];
    assert!(suites.into_iter().all(farm_suites::steers_a_suite));
    assert!(!drivers.into_iter().any(farm_suites::steers_a_suite));
}
