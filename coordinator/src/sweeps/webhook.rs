//! Tells a sweep's webhook of a firing. The URL is a secret: no error or log line holds any of it.

use crate::error::Error;
use crate::store::Store;
use farm_model::{Delivery, Firing, FiringId, Timestamp, Webhook};
use farm_proto::FarmUrl;
use std::sync::Arc;
use std::time::Duration;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// With the pauses below, a little over a day.
const MOST_TRIES: u32 = 36;
const LONGEST_URL: usize = 4096;

pub fn check(webhook: &Webhook) -> Result<(), String> {
    let is_web = |uri: Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
    };
    if webhook.0.len() <= LONGEST_URL && webhook.0.parse().is_ok_and(is_web) {
        return Ok(());
    }
    Err("the webhook is no http:// or https:// URL".into())
}

/// Makes one try, if one is due. `pages` is where people find the run.
pub async fn deliver(
    store: &Store,
    pages: &FarmUrl,
    id: FiringId,
    now: Timestamp,
) -> Result<(), Error> {
    let Some(firing) = store.firing(id).await? else { return Ok(()) };
    let is_due = |delivery: &&Delivery| delivery.next_try_at.is_some_and(|at| at <= now);
    let Some(before) = firing.delivery.as_ref().filter(is_due) else { return Ok(()) };
    let note = async |delivery| {
        let noted = Firing { delivery, ..firing.clone() };
        store.update_firing(firing.state, &noted, None).await.map(drop).map_err(Error::from)
    };
    // Read for each try, so that correcting the URL saves the messages that are waiting.
    let Some(webhook) = store.webhook(&firing.sweep).await? else { return note(None).await };
    // Counted first: a coordinator that cannot write must not post the same message over and over.
    let begun = next_try(before, now);
    note(Some(begun.clone())).await?;
    let run = store.run(firing.run).await?;
    let body = farm_report::sweeps::message(&firing, run.as_ref(), &pages.to_string()).to_string();
    let ended = match post(webhook, id, body).await {
        Ok(()) => Delivery { next_try_at: None, delivered_at: Some(now), failure: None, ..begun },
        Err(failure) => {
            let (name, tries) = (&firing.sweep, begun.tries);
            let next = begun.next_try_at.map_or("giving up", |_| "trying again later");
            tracing::warn!("sweep {name}: try {tries} of the webhook failed ({failure}); {next}");
            Delivery { failure: Some(failure), ..begun }
        }
    };
    note(Some(ended)).await
}

/// As it stands during the try that begins now. The pause is worked out from the stored number of
/// tries, since a backoff in memory would start again with each coordinator.
fn next_try(before: &Delivery, now: Timestamp) -> Delivery {
    let tries = before.tries + 1;
    let pause = Duration::from_secs(1 << before.tries.min(20)).min(LONGEST_PAUSE);
    Delivery { tries, next_try_at: (tries < MOST_TRIES).then(|| now + pause), ..before.clone() }
}

/// On a thread of its own, which unlike the runtime's does not hold up a coordinator that stops.
async fn post(webhook: Webhook, id: FiringId, body: String) -> Result<(), String> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || sender.send(send(&webhook, id, body)));
    thread.map_err(|error| error.to_string())?;
    receiver.await.unwrap_or(Err("the call broke off".into()))
}

fn send(webhook: &Webhook, id: FiringId, body: String) -> Result<(), String> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(farm_proto::crypto_provider()));
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(PATIENCE))
        // The admin has vouched for this address, and for no other.
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("farm/", env!("CARGO_PKG_VERSION")));
    let request = config.build().new_agent().post(&webhook.0).content_type("application/json");
    match request.header("Idempotency-Key", id.0.to_string()).send(body) {
        Ok(answer) if answer.status().is_success() => Ok(()),
        Ok(answer) => Err(format!("it answered {}", answer.status())),
        Err(error) => Err(cause(&error)),
    }
}

/// Only fixed words: the library's own messages can quote the URL or the answer.
fn cause(error: &ureq::Error) -> String {
    let tls = |error: &rustls::Error| match error {
        rustls::Error::InvalidCertificate(_) => {
            "its certificate is not trusted; SSL_CERT_FILE can name an authority".into()
        }
        _ => "TLS failed".into(),
    };
    match error {
        ureq::Error::Timeout(_) => format!("it did not answer in {}s", PATIENCE.as_secs()),
        ureq::Error::HostNotFound => "its host was not found".into(),
        ureq::Error::Rustls(error) => tls(error),
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => tls(error),
            None if error.raw_os_error().is_some() => error.kind().to_string(),
            None => "it could not be reached".into(),
        },
        ureq::Error::InvalidProxyUrl | ureq::Error::ConnectProxyFailed(_) => {
            "the proxy failed".into()
        }
        ureq::Error::Protocol(_) => "its answer is not HTTP".into(),
        _ => "it could not be reached".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tries_thin_out_and_end_after_a_day() {
        let first = Delivery { next_try_at: Some(Timestamp(0)), ..Delivery::default() };
        let tries = std::iter::successors(Some(first), |d| Some(next_try(d, d.next_try_at?)));
        let seconds: Vec<_> = tries.filter_map(|d| Some(d.next_try_at?.0 / 1_000_000)).collect();
        assert_eq!(seconds[..4], [0, 1, 3, 7]);
        assert_eq!((seconds.len(), seconds[35] - seconds[34], seconds[35] / 3600), (36, 3600, 24));
    }
}
