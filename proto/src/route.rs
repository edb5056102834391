//! Sends each call to whichever of a lab's coordinators is active.

use crate::FarmUrl;
use crate::dial::channel;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::transport::{Channel, Error};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

/// A choice is trusted this long. A link that has died silently would hold a call much longer.
const FRESH: Duration = Duration::from_secs(1);
/// Outlasts a standby's taking over.
const SEARCH_PATIENCE: Duration = Duration::from_secs(15);
const PROBE_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Route(Arc<Mutex<Known>>);

struct Known {
    url: FarmUrl,
    /// One for each of the URL's addresses.
    channels: Vec<Channel>,
    active: Option<(Channel, Instant)>,
}

impl Route {
    pub fn new(url: &FarmUrl) -> Result<Self, String> {
        let channels = url.each().map(|one| channel(&one)).collect::<Result<_, _>>()?;
        Ok(Self(Arc::new(Mutex::new(Known { url: url.clone(), channels, active: None }))))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn url(&self) -> FarmUrl {
        self.known().url.clone()
    }

    pub fn add(&self, addresses: &[String]) {
        let mut known = self.known();
        let url = known.url.with_addresses(addresses);
        let new = url.each().skip(known.channels.len()).map(|one| channel(&one));
        if let Ok(new) = new.collect::<Result<Vec<_>, _>>() {
            known.channels.extend(new);
            known.url = url;
        }
    }

    async fn choose(&self) -> Channel {
        let channels = match &*self.known() {
            Known { channels, .. } if channels.len() == 1 => return channels[0].clone(),
            Known { active: Some((active, at)), .. } if at.elapsed() < FRESH => {
                return active.clone();
            }
            Known { channels, .. } => channels.clone(),
        };
        // If none is active, the call goes where it gets the most telling error.
        let mut best = channels[0].clone();
        let deadline = Instant::now() + SEARCH_PATIENCE;
        let mut probes: JoinSet<_> =
            channels.into_iter().map(|c| probe(c, Duration::ZERO)).collect();
        let (mut failed, mut standing_by) = (Vec::new(), false);
        while let Ok(Some(Ok((channel, finding)))) =
            tokio::time::timeout_at(deadline.into(), probes.join_next()).await
        {
            match finding {
                Finding::Active => {
                    self.known().active = Some((channel.clone(), Instant::now()));
                    return channel;
                }
                Finding::StandingBy => {
                    (best, standing_by) = (channel.clone(), true);
                    failed.push(channel);
                }
                Finding::Unreachable => failed.push(channel),
            }
            // While one coordinator lives, any of them may be about to take over.
            for channel in failed.extract_if(.., |_| standing_by) {
                probes.spawn(probe(channel, PROBE_PAUSE));
            }
        }
        best
    }
}

enum Finding {
    Active,
    StandingBy,
    Unreachable,
}

/// Only the active coordinator answers gRPC's health check, however its health may be.
async fn probe(channel: Channel, pause: Duration) -> (Channel, Finding) {
    if !pause.is_zero() {
        tokio::time::sleep(pause).await;
    }
    let finding =
        match HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await {
            Ok(_) => Finding::Active,
            Err(status) if std::error::Error::source(&status).is_none() => Finding::StandingBy,
            Err(_) => Finding::Unreachable,
        };
    (channel, finding)
}

impl Service<http::Request<Body>> for Route {
    type Response = http::Response<Body>;
    type Error = Error;
    type Future = BoxFuture<Self::Response, Error>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let route = self.clone();
        Box::pin(async move {
            let mut channel = route.choose().await;
            std::future::poll_fn(|context| channel.poll_ready(context)).await?;
            let response = channel.call(request).await;
            // A status among the headers is a refusal, which may be a standby's.
            if !response.as_ref().is_ok_and(|r| !r.headers().contains_key("grpc-status")) {
                route.known().active = None;
            }
            response
        })
    }
}
