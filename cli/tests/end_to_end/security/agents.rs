//! What the coordinator takes from one who holds an agent's token.

use super::connect;
use crate::lab::{Lab, POCL};
use farm_model::{Device, DeviceId, Inventory, Reading, Record, Results};
use farm_proto::Wire;
use farm_proto::v1::{self, agent_message::Body as Up, coordinator_message::Body as Down};
use tokio_stream::StreamExt;
use tonic::{Code, Status};

/// Connects as an agent that has one device and speaks the protocol by hand.
async fn pose_as_agent(lab: &Lab, hello: v1::Hello, then: Vec<Up>) -> Result<u64, Status> {
    let messages = [Up::Hello(hello)]
        .into_iter()
        .chain(then)
        .map(|body| v1::AgentMessage { body: Some(body) });
    let messages = tokio_stream::iter(messages.collect::<Vec<_>>()).chain(tokio_stream::pending());
    let mut answers =
        connect(&lab.url("farm/agent.url")).agents().connect(messages).await?.into_inner();
    loop {
        if let Some(Down::Acknowledged(number @ 1..)) = answers.message().await?.unwrap().body {
            return Ok(number);
        }
    }
}

fn hello(agent: &str, device_of: &str) -> v1::Hello {
    let device = Device {
        id: DeviceId::new(device_of, "pocl", 0),
        target: "x/y".into(),
        ..Device::default()
    };
    let inventory =
        Inventory { agent: agent.into(), devices: vec![device], ..Inventory::default() };
    v1::Hello {
        oldest_revision: 1,
        inventory: inventory.to_wire(),
        spool_id: "mine".into(),
        ..Default::default()
    }
}

#[tokio::test]
async fn an_agent_reports_only_on_its_own_leases() {
    let lab = Lab::with("a: pid ~/a; hang");
    let coordinator = lab.coordinator();
    let agent = lab.agent("box1", POCL);
    let submit = lab.start("submit --suite cts");
    lab.pid("a");
    let forged = || {
        let attempts =
            vec![farm_model::AttemptReport { reading: Reading::pass(), ..Default::default() }];
        let results = Record::Results(Results {
            lease: farm_model::LeaseId(1),
            attempts,
            ..Results::default()
        });
        vec![Up::Records(v1::Records { records: vec![v1::Record::new(1, results)] })]
    };
    assert_eq!(
        pose_as_agent(&lab, hello("other", "box1"), forged()).await.unwrap_err().code(),
        Code::InvalidArgument
    );
    assert_eq!(pose_as_agent(&lab, hello("other", "other"), forged()).await.unwrap(), 1);
    let chunk = v1::LogChunk {
        agent: "box1".into(),
        attempt: Some(v1::AttemptId { lease: 1, position: 0 }),
        ..Default::default()
    };
    let upload =
        connect(&lab.url("farm/agent.url")).agents().upload_log(tokio_stream::once(chunk)).await;
    assert_eq!(upload.unwrap_err().code(), Code::NotFound);
    drop(agent);
    coordinator.says("agent box1 has left");
    assert_eq!(pose_as_agent(&lab, hello("box1", "box1"), forged()).await.unwrap(), 1);
    lab.farm("cancel 1").exits(0);
    submit.end().exits(3).verdicts("a=not_run");
}

#[tokio::test]
async fn unequal_versions_work_together_or_say_why_not() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let unknown_kind = v1::Record { number: 5, lease: 1, body: None };
    let later = vec![Up::Records(v1::Records { records: vec![unknown_kind] })];
    assert_eq!(pose_as_agent(&lab, hello("new", "new"), later).await.unwrap(), 5);
    let too_new = v1::Hello { oldest_revision: 99, ..hello("newer", "newer") };
    let refusal = pose_as_agent(&lab, too_new, Vec::new()).await.unwrap_err();
    assert!(refusal.message().contains("upgrade the coordinator"), "{refusal}");
}
