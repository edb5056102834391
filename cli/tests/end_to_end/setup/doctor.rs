//! `farm doctor` on machines that are broken in one way or another.

use crate::lab::{Done, Lab, POCL, attempts, is_root, text};
use serde_json::Value;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::process::Command;

/// The options keep this machine's own GPUs out of it.
pub fn doctor(lab: &Lab, options: &str) -> Command {
    lab.command(&format!("doctor --json --system system {options}"))
}

impl Done {
    /// The doctor has a finding of this level on the thing, whose cause or next step holds `words`.
    #[track_caller]
    pub fn finds(self, level: &str, thing: &str, words: &str) -> Self {
        let report: Value = serde_json::from_str(&self.stdout).expect(&self.stderr);
        let fits = |finding: &Value| {
            let said = format!("{} {}", text(&finding["cause"]), text(&finding["next_step"]));
            finding["level"] == level
                && text(&finding["thing"]).contains(thing)
                && said.contains(words)
        };
        let found = report["findings"].as_array().unwrap().iter().any(fits);
        assert!(found, "no {level} on {thing} with {words:?} in {}", self.stdout);
        self
    }
}

fn compile(lab: &Lab, library: &str, source: &str, options: &str) {
    lab.write("source.c", source);
    lab.tool(&format!("cc -shared -fPIC source.c -o {library} {options}"));
}

fn set_mode(lab: &Lab, name: &str, mode: u32) {
    fs::set_permissions(lab.path(name), Permissions::from_mode(mode)).unwrap();
}

fn as_ordinary_user(lab: &Lab, options: &str) -> Done {
    lab.spawn(lab.as_ordinary_user(doctor(lab, options))).end()
}

#[test]
fn each_broken_driver_gets_its_own_cause() {
    let lab = Lab::new();
    compile(&lab, "libneeded.so", "int needed;", "");
    compile(&lab, "libneedy.so", "extern int needed; int *use = &needed;", "-L. -lneeded");
    compile(&lab, "libidle.so", "int nothing;", "");
    let aborts = "void abort(void); __attribute__((constructor)) void f(void) { abort(); }";
    compile(&lab, "libaborts.so", aborts, "");
    let mut foreign = fs::read(lab.path("libneeded.so")).unwrap();
    fs::remove_file(lab.path("libneeded.so")).unwrap();
    // No processor has this number, in either byte order.
    foreign[18..20].copy_from_slice(&[0x77, 0x77]);
    lab.write("libforeign.so", foreign);
    lab.write("libtext.so", "<html>Not found</html>");
    for name in ["needy", "idle", "aborts", "foreign", "text", "gone"] {
        let library = lab.path(&format!("lib{name}.so"));
        lab.write(&format!("vendors/{name}.icd"), format!("{}\n", library.display()));
    }
    lab.write("vendors/unknown.icd", "libunknown.so.7\n");
    lab.write("vendors/saved.icd.txt", "libpocl.so.2\n");
    lab.write("vendors/empty.icd", "\n");
    lab.write("vendors/pocl.icd", "libpocl.so.2\r\n");
    symlink("nowhere", lab.path("vendors/dangling.icd")).unwrap();

    let done = lab.spawn(doctor(&lab, "--env OCL_ICD_VENDORS=vendors")).end().exits(1);
    done.finds("ok", "loader", "loads")
        .finds("ok", "driver pocl", "libpocl.so.2 has")
        .finds("warning", "pocl.icd", "CRLF")
        .finds("warning", "saved.icd.txt", "is ignored")
        .finds("problem", "empty.icd", "names no library")
        .finds("problem", "dangling.icd", "cannot be read")
        .finds("problem", "driver gone", "libgone.so does not exist")
        .finds("problem", "driver gone", "remove vendors/gone.icd")
        .finds("problem", "driver unknown", "none of the dynamic linker's folders")
        .finds("problem", "driver needy", "needs libneeded.so")
        .finds("problem", "driver foreign", "ELF machine 30583, and farm for")
        .finds("problem", "driver text", "is not a shared library")
        .finds("problem", "driver aborts", "SIGABRT")
        .finds("warning", "driver idle", "offers no OpenCL platform");
}

#[test]
fn a_machine_without_loader_or_drivers_is_told_what_to_install() {
    let lab = Lab::new();
    lab.write("broken/libOpenCL.so.1", "");
    let options = format!("{POCL} --env LD_LIBRARY_PATH={}", lab.path("broken").display());
    let done = lab.spawn(doctor(&lab, &options)).end().exits(1);
    done.finds("problem", "loader", "ocl-icd-libopencl1");

    let card = "system/sys/bus/pci/devices/0000:01:00.0";
    lab.write(&format!("{card}/vendor"), "0x10de\n");
    lab.write(&format!("{card}/class"), "0x030200\n");
    let examine = || lab.spawn(doctor(&lab, "--env OCL_ICD_VENDORS=broken")).end().exits(1);
    examine()
        .finds("warning", "broken", "holds no .icd file")
        .finds("problem", "this machine", "has no OpenCL device")
        .finds("warning", "NVIDIA GPU at 0000:01:00.0", "has no kernel driver");
    symlink("../../drivers/nouveau", lab.path(&format!("{card}/driver"))).unwrap();
    examine().finds("warning", "NVIDIA GPU", "has the kernel driver nouveau");
}

#[test]
fn an_ordinary_user_learns_what_is_closed_to_it() {
    let lab = Lab::new();
    for (node, mode) in [("dri/renderD128", 0o660), ("kfd", 0o400), ("nvidiactl", 0o666)] {
        lab.write(&format!("system/dev/{node}"), "");
        set_mode(&lab, &format!("system/dev/{node}"), mode);
    }
    lab.write("state/agents/box/lock", "");
    set_mode(&lab, "state/agents/box/lock", 0o400);
    set_mode(&lab, "state/agents/box", 0o777);
    lab.write("closed.url", "");
    set_mode(&lab, "closed.url", 0o000);
    // Only root can make a file of a group that its user is not in.
    let (level, words) = match chown(lab.path("system/dev/dri/renderD128"), None, Some(4242)) {
        Ok(()) if is_root() => ("problem", "usermod -aG 4242 nobody"),
        _ => ("ok", "may open it"),
    };
    as_ordinary_user(&lab, &format!("{POCL} --state state --name box --url closed.url"))
        .exits(1)
        .finds(level, "renderD128", words)
        .finds("problem", "dev/kfd", "has the mode 0400")
        .finds("ok", "nvidiactl", "may open it")
        .finds("problem", "nvidia-uvm", "nvidia-modprobe")
        .finds("problem", "state folder", "box/lock: Permission denied")
        .finds("problem", "URL", "closed.url: Permission denied");
}

#[test]
fn a_bad_configuration_suite_or_state_folder_is_named() {
    let lab = Lab::new();
    let examine = |options: &str| lab.spawn(doctor(&lab, options)).end().exits(1);
    lab.write("bad.toml", "jobs = 2\nurl = https://s3cret@lab\n");
    let done = examine("--config bad.toml").finds("problem", "configuration", "bad.toml:2");
    assert!(!done.stdout.contains("s3cret"));

    lab.write("agent.toml", "suites.cts.path = 'gone'\ndrivers.x = {}\ndiscover = false");
    examine("--config agent.toml --state bad.toml")
        .finds("problem", "suite cts", "gone")
        .finds("problem", "driver x", "no registered driver has this name")
        .finds("problem", "state folder", "bad.toml is no folder");

    lab.write("farm/agents/box/devices.json", "{");
    examine(&format!("{POCL} --name box")).finds("problem", "state folder", "is damaged");
}

#[test]
fn a_sound_machine_passes_while_its_agent_is_at_work() {
    let lab = Lab::with("a: pid ~/a; await ~/go");
    let _coordinator = lab.coordinator();
    let agent = lab.agent("box", POCL);
    let run = lab.start("submit --suite cts");
    lab.pid("a");
    let options = format!("{POCL} --name box --suite cts=cts --url farm/agent.url");
    let done = lab.farm(&format!("doctor --system system {options}")).exits(0);
    let done = done.says("an agent is running on it").says("has the role agent");
    assert!(done.stdout.ends_with("No problems.\n") && !done.stdout.contains("warning"));
    lab.write("go", "");
    assert_eq!(attempts(&run.end().exits(0).result("api@a"), "outcome"), ["pass"]);
    assert_eq!(agent.stderr().matches("has joined").count(), 1);

    lab.spawn(doctor(&lab, &format!("{POCL} --state unused"))).end().exits(0);
    assert!(!lab.path("unused").exists());
}

#[test]
fn it_says_beforehand_whether_a_crash_will_have_a_backtrace() {
    let lab = Lab::new();
    lab.write("agent.toml", "[wrappers.gone]\ncommand = ['no-such-tool']");
    let examine = || doctor(&lab, &format!("{POCL} --config agent.toml"));
    lab.spawn(examine()).end().finds("ok", "backtraces", "").finds("problem", "gone", "install");
    let mut bare = examine();
    bare.env("PATH", "");
    lab.spawn(bare).end().finds("warning", "backtraces", "install elfutils");
}
