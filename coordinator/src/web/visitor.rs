//! Who a request is from, and what they may do.
//!
//! Browsers send cookies to every port of a host, so the cookie holds the token's hash, which opens
//! the pages and no gRPC call. With a seal beside it, it also acts. There is no session to store.

use super::seals::{self, Sealed};
use super::{Site, sign_in};
use crate::lab::access::{self, Action};
use crate::service::bearer;
use axum::extract::FromRequestParts;
use axum::http::{HeaderMap, header, request::Parts};
use axum::response::Response;
use axum_extra::extract::cookie::Cookie;
use farm_model::Role;
use std::sync::Arc;

/// One who may read the pages.
#[derive(Clone, Default)]
pub struct Visitor {
    /// Of the token. That of `farm serve` has none.
    pub name: Option<String>,
    /// A viewer's, whatever the token's, if they cannot act here.
    pub role: Role,
    form_seal: Option<blake3::Hash>,
}

/// Has the port in it, so that two coordinators on one host do not sign each other out.
pub fn cookie_name(site: &Site) -> String {
    format!("farm-{}", site.lab.url.address.rsplit(':').next().unwrap_or_default())
}

pub fn cookie_value(site: &Site, secret: &str, role: Role) -> String {
    let hash = access::hash(secret);
    let seal = (role != Role::Viewer).then(|| site.seals.make(Sealed::Cookie, &hash)).flatten();
    seal.map_or(hash.clone(), |seal| format!("{hash}.{seal}"))
}

/// A handler that takes a visitor is not called for anyone else.
impl FromRequestParts<Arc<Site>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        Self::of(site, &request.headers).ok_or_else(|| sign_in::refusal(&request.uri))
    }
}

impl Visitor {
    pub fn of(site: &Site, headers: &HeaderMap) -> Option<Self> {
        if site.lab.settings.web.open {
            return Some(Self::default());
        }
        let name = cookie_name(site);
        // A `CookieJar` would drop the whole line if another program's cookie in it is not ASCII.
        let lines = headers.get_all(header::COOKIE).iter();
        let cookies =
            lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())));
        let mut own = cookies.flatten().filter(|cookie| cookie.name() == name);
        let by_cookie = own.find_map(|cookie| {
            let (hash, seal) = cookie.value().split_once('.').unwrap_or((cookie.value(), ""));
            Self::holder_of(site, hash, || {
                seals::is_right(seal, site.seals.make(Sealed::Cookie, hash))
            })
        });
        by_cookie.or_else(|| Self::holder_of(site, &access::hash(bearer(headers)), || true))
    }

    /// `knew_the_secret` is false for one who may only have read the hash in the database.
    fn holder_of(site: &Site, hash: &str, knew_the_secret: impl Fn() -> bool) -> Option<Self> {
        let token = site.lab.access.token_of_hash(hash).filter(|t| t.role.covers(Role::Viewer))?;
        let may_act = token.role != Role::Viewer && knew_the_secret();
        let form_seal = may_act.then(|| site.seals.make(Sealed::Form, hash)).flatten();
        let role = if form_seal.is_some() { token.role } else { Role::Viewer };
        Some(Self { name: Some(token.name).filter(|name| !name.is_empty()), role, form_seal })
    }

    pub fn may(&self, action: Action) -> bool {
        self.role.covers(action.role())
    }

    /// For the hidden field of each form that acts. Another site cannot read it.
    pub fn form_seal(&self) -> String {
        self.form_seal.map(|seal| seal.to_string()).unwrap_or_default()
    }

    pub fn was_given(&self, form_seal: &str) -> bool {
        seals::is_right(form_seal, self.form_seal)
    }
}
