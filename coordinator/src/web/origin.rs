//! Refuses what a page of another site makes a browser send, unless it only reads.

use super::header_text;
use super::problem::Problem;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;

/// Another port of the same host is another site. Browsers send `Sec-Fetch-Site` only over TLS and
/// to the local host. A request with neither header is from no browser.
fn is_foreign(request: &Request) -> bool {
    let header = |name| header_text(request.headers(), name);
    match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let authority = request.uri().authority().map(|authority| authority.as_str());
            let own = [header("host"), header("x-forwarded-host"), authority];
            origin.split_once("://").is_none_or(|(_, host)| !own.contains(&Some(host)))
        }
        (None, None) => false,
    }
}

pub async fn refuse_foreign(request: Request, next: Next) -> Response {
    if request.method().is_safe() || !is_foreign(&request) {
        return next.run(request).await;
    }
    let message = "this request came from a page of another site, so nothing was done. If it came \
                   through a proxy, that must pass on Host or set X-Forwarded-Host";
    Problem::forbidden(message).answer(request.uri())
}
