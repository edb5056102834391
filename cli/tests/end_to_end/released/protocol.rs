//! The calls, fields and values of `farm.v1`, one a line. The protocol only gains lines.

use prost::Message;
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet};
use std::collections::BTreeSet;
use std::path::Path;

const FILE: &str = "protocol.txt";

fn values(scope: &str, kind: &EnumDescriptorProto, lines: &mut BTreeSet<String>) {
    let name = format!("{scope}{}", kind.name());
    lines.extend(
        kind.value.iter().map(|value| format!("{name} {} {}", value.number(), value.name())),
    );
}

fn fields(scope: &str, message: &DescriptorProto, lines: &mut BTreeSet<String>) {
    let name = format!("{scope}{}", message.name());
    for field in &message.field {
        let kind = field.type_name.as_deref().unwrap_or(field.r#type().as_str_name());
        lines.insert(format!(
            "{name} {} {} {:?} {kind}",
            field.number(),
            field.name(),
            field.label()
        ));
    }
    message.nested_type.iter().for_each(|nested| fields(&format!("{name}."), nested, lines));
    message.enum_type.iter().for_each(|nested| values(&format!("{name}."), nested, lines));
}

fn protocol() -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for file in FileDescriptorSet::decode(farm_proto::DESCRIPTORS).unwrap().file {
        file.message_type.iter().for_each(|message| fields("", message, &mut lines));
        file.enum_type.iter().for_each(|kind| values("", kind, &mut lines));
        for service in &file.service {
            for call in &service.method {
                let side =
                    |streams, kind| format!("{}{kind}", if streams { "stream " } else { "" });
                let request = side(call.client_streaming(), call.input_type());
                let answer = side(call.server_streaming(), call.output_type());
                lines.insert(format!("{}/{} ({request}) {answer}", service.name(), call.name()));
            }
        }
    }
    lines
}

pub fn record(folder: &Path) {
    std::fs::write(folder.join(FILE), Vec::from_iter(protocol()).join("\n") + "\n").unwrap();
}

#[test]
fn nothing_of_a_released_protocol_is_lost() {
    let now = protocol();
    for version in super::versions() {
        let then = std::fs::read_to_string(version.join(FILE)).unwrap();
        let lost: Vec<_> = then.lines().filter(|line| !now.contains(*line)).collect();
        assert!(lost.is_empty(), "{lost:#?}");
    }
}
