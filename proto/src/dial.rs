//! Connecting to a coordinator: the channel, its keepalives, and the token.

use crate::route::Route;
use crate::tls::Pinned;
use crate::v1::WatchCoordinatorsRequest;
use crate::v1::{agents_client::AgentsClient, lab_client::LabClient, runs_client::RunsClient};
use crate::v1::{builds_client::BuildsClient, sweeps_client::SweepsClient};
use crate::{FarmUrl, KEEPALIVE, MAX_MESSAGE_BYTES};
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Service = InterceptedService<Route, Bearer>;

/// A link to a coordinator. It is made at the first call, and again whenever it has broken.
#[derive(Clone)]
pub struct Connection {
    service: Service,
    route: Route,
}

impl Connection {
    pub fn new(url: &FarmUrl) -> Result<Self, String> {
        let route = Route::new(url)?;
        let bearer = format!("Bearer {}", url.token).parse().map_err(|_| "bad token in the URL")?;
        Ok(Self { service: InterceptedService::new(route.clone(), Bearer(bearer)), route })
    }

    /// With the addresses that have been learned.
    pub fn url(&self) -> FarmUrl {
        self.route.url()
    }

    /// Learns of the lab's other coordinators for as long as it is polled, and tells of each new one.
    pub async fn learn_addresses(
        &self,
        mut learned: impl FnMut(&FarmUrl),
    ) -> std::convert::Infallible {
        loop {
            if let Ok(mut lists) = self.lab().watch_coordinators(WatchCoordinatorsRequest {}).await
            {
                while let Ok(Some(list)) = lists.get_mut().message().await {
                    // A coordinator with SQLite has no others, and never will.
                    if list.addresses.is_empty() {
                        drop(lists);
                        return std::future::pending().await;
                    }
                    let before = self.url();
                    self.route.add(&list.addresses);
                    Some(self.url()).filter(|url| *url != before).iter().for_each(&mut learned);
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub fn agents(&self) -> AgentsClient<Service> {
        AgentsClient::new(self.service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn builds(&self) -> BuildsClient<Service> {
        BuildsClient::new(self.service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn sweeps(&self) -> SweepsClient<Service> {
        SweepsClient::new(self.service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn lab(&self) -> LabClient<Service> {
        LabClient::new(self.service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn runs(&self) -> RunsClient<Service> {
        RunsClient::new(self.service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

/// For a URL with one address.
pub fn channel(url: &FarmUrl) -> Result<Channel, String> {
    let endpoint = endpoint(url).map_err(|error| format!("bad URL {url}: {}", chain(&error)))?;
    Ok(endpoint.connect_lazy())
}

fn endpoint(url: &FarmUrl) -> Result<Endpoint, tonic::transport::Error> {
    let endpoint = Endpoint::from_shared(url.to_string())?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE);
    let tls = ClientTlsConfig::new().timeout(CONNECT_TIMEOUT);
    match &url.pin {
        _ if !url.tls => Ok(endpoint),
        None => endpoint.tls_config(tls.with_native_roots()),
        Some(pin) => endpoint.tls_config_with_verifier(tls, Arc::new(Pinned::new(pin))),
    }
}

/// A failed call's cause: the coordinator's own message, or the root of a transport error.
pub fn describe(status: &Status) -> String {
    status.source().map_or_else(|| status.message().into(), chain)
}

fn chain(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().unwrap_or(error).to_string()
}

#[derive(Clone)]
pub struct Bearer(MetadataValue<Ascii>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}
