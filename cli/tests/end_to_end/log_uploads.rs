//! Logs that are too large for their records, and whose upload breaks off.

use crate::lab::{Farm, Lab, POCL, noise, wait_until};
use crate::proxy::Proxy;
use farm_proto::{Connection, v1};

const LAST_LINE: &str = "the last line of the log";

/// Its test `loud` prints megabytes that hardly compress.
fn loud_lab() -> Lab {
    let noises = [(); 15].map(|()| noise()).join("; ");
    Lab::with(&format!("loud: {noises}; say {LAST_LINE}; record ~/ran"))
}

#[test]
fn a_log_arrives_whole_whatever_dies_during_its_upload() {
    for victim in ["agent", "link", "silent link", "coordinator"] {
        let lab = loud_lab();
        let mut coordinator = lab.coordinator();
        let proxy = Proxy::new(&lab, "proxy.url");
        let start_agent = || lab.agent("box1", &format!("{POCL} --url proxy.url"));
        let mut agent = start_agent();
        proxy.freeze_after(1 << 20);
        let submit = lab.start("submit --suite cts");
        wait_until("half of the upload", || proxy.is_frozen());
        let restart = |process: Farm, start: &dyn Fn() -> Farm| {
            drop(process);
            proxy.freeze(false);
            start()
        };
        match victim {
            "agent" => agent = restart(agent, &start_agent),
            "coordinator" => coordinator = restart(coordinator, &|| lab.coordinator()),
            "link" => proxy.cut(),
            _ => agent.says("no link to the coordinator"),
        }
        proxy.freeze(false);
        submit.end().exits(0);
        lab.farm("log 1 api@loud").exits(0).says(LAST_LINE);
        assert_eq!(lab.read("ran").lines().count(), 1, "{victim}");
        drop((agent, coordinator));
    }
}

/// A link that was frozen delivers what it held, and then the agent's cancelling of that call, which
/// reads as its end. By then the agent may have sent the whole log over another.
#[tokio::test]
async fn a_part_of_a_log_never_takes_the_place_of_the_whole() {
    let lab = loud_lab();
    lab.binary("other", "open: await ~/go");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box1", &format!("{POCL} --jobs 2"));
    let submit = lab.start("submit --suite cts");
    let mut stored = None;
    wait_until("the log", || {
        let files = std::fs::read_dir(lab.path("farm/coordinator/logs/1")).into_iter().flatten();
        let mut paths = files.map(|file| file.unwrap().path());
        stored = paths.find(|path| path.extension().is_some_and(|ending| ending == "zst"));
        stored.is_some()
    });
    let (stored, spool) =
        (stored.unwrap(), std::fs::read(lab.path("farm/agents/box1/spool/records")).unwrap());
    let spool_id = regex::bytes::Regex::new(r#""id":"(\w+)""#).unwrap().captures(&spool).unwrap();
    let (lease, _) = stored.file_name().unwrap().to_str().unwrap().split_once('.').unwrap();
    let whole = std::fs::read(&stored).unwrap();
    let part = v1::LogChunk {
        agent: "box1".into(),
        spool_id: String::from_utf8_lossy(&spool_id[1]).into(),
        attempt: Some(v1::AttemptId { lease: lease.parse().unwrap(), position: 0 }),
        data: whole[..1000].into(),
        size: Some(whole.len() as u64),
    };
    let mut agents = Connection::new(&lab.url("farm/agent.url")).unwrap().agents();
    let answer = agents.upload_log(tokio_stream::iter([part])).await;
    lab.write("go", "");
    submit.end().exits(0);
    lab.farm("log 1 api@loud").exits(0).says(LAST_LINE);
    assert!(answer.unwrap_err().message().contains("only a part"));
}
