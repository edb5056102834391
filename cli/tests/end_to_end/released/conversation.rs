//! The bytes that an agent and a coordinator exchanged over one test that fails.

use crate::lab::{Lab, POCL, text};
use crate::proxy::Proxy;
use farm_proto::Connection;
use farm_proto::v1::{self, agent_message::Body as Up, coordinator_message::Body as Down};
use prost::Message;
use std::collections::BTreeMap;
use std::path::Path;
use tokio_stream::wrappers::UnboundedReceiverStream;

const SUBMIT: &str = "submit --suite cts --retries 0 --timeout 90s";
const FILES: [&str; 2] = ["agent.grpc", "coordinator.grpc"];

pub fn record(folder: &Path) {
    let lab = Lab::with("sum: say é; fail wrong sum");
    let _coordinator = lab.coordinator();
    let proxy = Proxy::new(&lab, "proxy.url");
    let _agent = lab.agent("box1", &format!("{POCL} --url proxy.url"));
    lab.farm(SUBMIT).exits(1);
    for (file, bytes) in FILES.iter().zip(proxy.heard()) {
        std::fs::write(folder.join(file), longest_stream(&bytes)).unwrap();
    }
}

/// The data of one HTTP/2 stream, without the headers and their token.
fn longest_stream(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.strip_prefix(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").unwrap_or(bytes);
    let mut streams: BTreeMap<_, Vec<u8>> = BTreeMap::new();
    while let Some(([a, b, c, kind, _flags, stream @ ..], rest)) = bytes.split_first_chunk::<9>() {
        let payload;
        (payload, bytes) = rest.split_at(u32::from_be_bytes([0, *a, *b, *c]) as usize);
        streams.entry(stream).or_default().extend(payload.iter().filter(|_| *kind == 0));
    }
    streams.into_values().max_by_key(Vec::len).unwrap()
}

fn messages<M: Message + Default>(file: &Path) -> Vec<M> {
    let (bytes, mut messages) = (std::fs::read(file).unwrap(), Vec::new());
    let mut bytes = &bytes[..];
    while let Some(([_compressed, length @ ..], rest)) = bytes.split_first_chunk::<5>() {
        let encoded;
        (encoded, bytes) = rest.split_at(u32::from_be_bytes(*length) as usize);
        let message = M::decode(encoded).unwrap();
        assert_eq!(message.encoded_len(), encoded.len(), "a field is no longer known");
        messages.push(message);
    }
    messages
}

/// Says what the agent said, each part when the coordinator asks for it. Returns the lease.
async fn play_agent(url: String, said: Vec<v1::AgentMessage>, joined: impl Fn()) -> v1::Lease {
    let (uplink, outgoing) = tokio::sync::mpsc::unbounded_channel();
    let say = |picks: fn(&Up) -> bool| {
        let picked = said.iter().filter(|message| message.body.as_ref().is_some_and(picks));
        picked.for_each(|message| uplink.send(message.clone()).unwrap());
    };
    say(|body| matches!(body, Up::Hello(_)));
    let mut agents = Connection::new(&url.parse().unwrap()).unwrap().agents();
    let mut downlink = agents.connect(UnboundedReceiverStream::new(outgoing)).await.unwrap();
    let last_record = said.iter().filter_map(|message| match &message.body {
        Some(Up::Records(records)) => records.records.last().map(|record| record.number),
        _ => None,
    });
    let (last_record, mut lease) = (last_record.max().unwrap(), None);
    loop {
        match downlink.get_mut().message().await.unwrap().unwrap().body {
            Some(Down::Welcome(_)) => joined(),
            Some(Down::ListTests(_)) => say(|body| matches!(body, Up::Listing(_))),
            Some(Down::Lease(given)) => {
                lease = Some(given);
                say(|body| matches!(body, Up::Records(_)));
            }
            Some(Down::Acknowledged(number)) if number == last_record => return lease.unwrap(),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_released_agent_gets_the_same_lease_and_its_result_is_understood() {
    for version in super::versions() {
        let lab = Lab::new();
        let _coordinator = lab.coordinator();
        let submit = std::cell::OnceCell::new();
        let joined = || drop(submit.set(lab.start(SUBMIT)));
        let agent =
            play_agent(lab.read("farm/agent.url"), messages(&version.join(FILES[0])), joined);
        let new = tokio::time::timeout(crate::lab::PATIENCE, agent).await.unwrap();

        let heard = messages::<v1::CoordinatorMessage>(&version.join(FILES[1]));
        let old = heard.into_iter().find_map(|message| match message.body {
            Some(Down::Lease(lease)) => Some(lease),
            _ => None,
        });
        let terms = |l: v1::Lease| {
            (l.device, l.driver_fingerprint, l.suite, l.suite_build, l.command, l.tests)
        };
        assert_eq!(terms(new), terms(old.unwrap()));
        let result =
            submit.into_inner().unwrap().end().exits(1).verdicts("sum=fail").result("api@sum");
        assert!(text(&result["reason"]).contains("wrong sum"), "{result}");
        lab.farm("log 1 api@sum").exits(0).says("é");
    }
}
