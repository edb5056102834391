//! Answers the coordinator's question for a suite's tests.

use super::{Up, Uplink};
use crate::offer::Offer;
use farm_model::{DeviceId, SuiteError, TestSpec};
use farm_proto::{Wire, v1};
use prost::Message;
use std::sync::Arc;
use tonic::Status;

pub(super) async fn answer(
    offer: Arc<Offer>,
    asked: v1::ListTests,
    uplink: Uplink,
) -> Result<(), Status> {
    let v1::ListTests { ticket, suite, device, request, pushed_build } = asked;
    let lister = offer.clone();
    let tests = tokio::task::spawn_blocking(move || {
        lister.list(&suite, pushed_build, &DeviceId(device), &Wire::from_wire(request))
    });
    let tests = tests.await.unwrap_or_else(|error| Err(SuiteError::Lab(error.to_string())));
    let mut listing: v1::Listing = tests.to_wire();
    if listing.encoded_len() > farm_proto::MAX_MESSAGE_BYTES - 1024 {
        let cause = "its names take more than 64 MiB; split the suite or the list";
        listing = Err::<Vec<TestSpec>, _>(SuiteError::Lab(cause.into())).to_wire();
    }
    // Listing may have found a changed driver or build, which the plan must know of.
    uplink.send_inventory(&offer).await?;
    for part in (v1::Listing { ticket, ..listing }).into_parts() {
        uplink.send(Up::Listing(part)).await?;
    }
    Ok(())
}
