//! The kernel's messages that may explain a failure.

use regex::Regex;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

const MOST_LINES: usize = 200;

static TOPICS: LazyLock<Regex> = LazyLock::new(|| {
    let topics = [
        r"nvrm|nvidia|xid|gpu|drm|nouveau|radeon|kfd|i915|\bxe \d|panfrost|panthor|mali|adreno|kgsl",
        r"etnaviv|galcore|powervr|\b(lima|v3d|pvr|msm|accel)\b",
        // What stands between a device and memory.
        r"iommu|dmar|smmu|amd-vi|swiotlb|\baer\b|pcie|error status/mask|^\S+ \S+: +\[ ?\d+\] \w",
        r"out of memory|oom-kill|page allocation failure|hardware error|\b(mce|edac)\b",
        r"blocked for more than|lockup",
    ];
    Regex::new(&format!("(?i){}", topics.join("|"))).expect("it is constant")
});

pub struct KernelLog(Option<File>);

impl KernelLog {
    /// From now on. Gives nothing where the log cannot be read, which is usual without privileges.
    pub fn follow(path: &Path) -> Self {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok();
        Self(file.and_then(|mut file| file.seek(SeekFrom::End(0)).ok().map(|_| file)))
    }

    /// The new lines that are about GPUs, their buses or memory.
    pub fn take(&mut self) -> Vec<String> {
        let mut bytes = Vec::new();
        // The kernel gives one whole record to each read, and refuses a buffer that is too small.
        let mut record = [0; 8192];
        while let Some(file) = self.0.as_mut().filter(|_| bytes.len() < 1 << 20) {
            match file.read(&mut record) {
                Ok(length @ 1..) => bytes.extend(&record[..length]),
                // A storm of errors has overwritten some; the rest follow.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                _ => break,
            }
        }
        let text = String::from_utf8_lossy(&bytes);
        let messages = text.lines().filter(|line| !line.starts_with(' '));
        let messages =
            messages.map(|line| line.split_once(';').map_or(line, |(_, message)| message));
        messages.filter(|line| TOPICS.is_match(line)).take(MOST_LINES).map(Into::into).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn taken(bytes: &[u8]) -> Vec<String> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut log = KernelLog::follow(file.path());
        file.write_all(bytes).unwrap();
        log.take()
    }

    #[test]
    fn faults_of_gpus_iommus_and_buses_are_kept_and_nothing_else() {
        let kept = [
            "nouveau 0000:01:00.0: fifo: fault 01 [WRITE] at 0000000000021000 engine 00 [GR]",
            "DMAR: [DMA Read NO_PASID] Request device [00:02.0] fault addr 0x7000 [fault reason 0x06]",
            "arm-smmu-v3 arm-smmu-v3.0.auto: event 0x10 received:",
            "AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x000d address=0xfffc0000 flags=0x0020]",
            "pcieport 0000:00:01.0: AER: Uncorrected (Fatal) error received: 0000:01:00.0",
            "vfio-pci 0000:01:00.0:   device [10de:2330] error status/mask=00004000/00000000",
            "vfio-pci 0000:01:00.0:    [14] CmpltTO                (First)",
            "mce: [Hardware Error]: Machine check events logged",
            "INFO: task test_api:4242 blocked for more than 120 seconds.",
        ];
        let others =
            ["eth0: Link is Up", "audit: type=1400 apparmor=\"DENIED\"", "usb 1-1: new device"];
        let log: String =
            others.iter().chain(&kept).map(|line| format!("3,1,1,-;{line}\n")).collect();
        assert_eq!(taken(log.as_bytes()), kept);
    }

    proptest::proptest! {
        #[test]
        fn a_gpus_line_is_found_among_any_bytes(noise: Vec<u8>) {
            let log = [&noise[..], b"\n4,1,1,-;NVRM: Xid 79; again\n"].concat();
            proptest::prop_assert_eq!(taken(&log).pop(), Some("NVRM: Xid 79; again".into()));
        }
    }
}
