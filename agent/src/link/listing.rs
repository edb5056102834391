//! Answers the coordinator's question for a suite's tests.

use super::{Up, Uplink};
use crate::shared::Core;
use farm_model::{DeviceId, ListRequest, SuiteError, TestSpec};
use farm_proto::{Wire, v1};
use prost::Message;
use std::sync::Arc;
use tonic::Status;

pub(super) async fn answer(
    core: Arc<Core>,
    asked: v1::ListTests,
    uplink: Uplink,
) -> Result<(), Status> {
    let v1::ListTests { ticket, suite, device, request, pushed_build } = asked;
    let lister = core.clone();
    let tests = tokio::task::spawn_blocking(move || {
        list(&lister, &suite, pushed_build, &DeviceId(device), &Wire::from_wire(request))
    });
    let tests = tests.await.unwrap_or_else(|error| Err(SuiteError::Lab(error.to_string())));
    let mut listing: v1::Listing = tests.to_wire();
    if listing.encoded_len() > farm_proto::MAX_MESSAGE_BYTES - 1024 {
        let cause = "its names take more than 64 MiB; split the suite or the list";
        listing = Err::<Vec<TestSpec>, _>(SuiteError::Lab(cause.into())).to_wire();
    }
    // Listing may have found a changed driver or build, which the plan must know of.
    uplink.send_inventory(&core).await?;
    for part in (v1::Listing { ticket, ..listing }).into_parts() {
        uplink.send(Up::Listing(part)).await?;
    }
    Ok(())
}

fn list(
    core: &Core,
    name: &str,
    pushed_build: Option<String>,
    device: &DeviceId,
    request: &ListRequest,
) -> Result<Vec<TestSpec>, SuiteError> {
    let _errand = core.errands.begin();
    core.refresh(false);
    let gone = || SuiteError::Lab("the device or the suite has gone".into());
    let build = pushed_build.or_else(|| core.offer().builds.get(name).cloned()).ok_or_else(gone)?;
    let (local, suite) = core.device(device).zip(core.suite(name, &build)).ok_or_else(gone)?;
    core.at(&local, &suite, &build, |place| suite.adapter.list(request, place))
}
