//! Signing in and out.

use super::page::{API, Frame};
use super::problem::Problem;
use super::visitor::{Visitor, cookie_name, cookie_value};
use super::{Site, header_text, links};
use askama::Template;
use axum::extract::{Form, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use farm_model::Role;
use farm_proto::FarmUrl;
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;

const COOKIE_AGE: Duration = Duration::from_secs(90 * 86_400);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    /// A token, or a whole URL with one.
    token: Option<String>,
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    error: Option<&'a str>,
}

/// The answer to one who may not view what was asked for.
pub fn refusal(uri: &Uri) -> Response {
    if uri.path().starts_with(API) {
        let message = "this needs a viewer's token as \"Authorization: Bearer TOKEN\"; \
                       see farm token create";
        let problem = Problem::new(StatusCode::UNAUTHORIZED, message);
        return ([(header::WWW_AUTHENTICATE, "Bearer")], problem.answer(uri)).into_response();
    }
    let next = uri.path_and_query().map_or("/", |path| path.as_str());
    Redirect::to(&links::with_query("/sign-in", [("next", next)])).into_response()
}

/// Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks first.
fn on_this_site(next: &str) -> &str {
    let is_path = next.starts_with('/') && !next[1..].starts_with(['/', '\\']);
    if is_path && next.bytes().all(|byte| byte.is_ascii_graphic()) { next } else { "/" }
}

fn show(status: StatusCode, next: &str, error: Option<&str>) -> Response {
    let page = SignIn { next: on_this_site(next), error };
    (status, Frame::around("Sign in".into(), &page).without_search()).into_response()
}

/// With a token in the query, as in the link that `farm serve` prints, it signs in at once.
pub async fn form(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Response {
    match &fields.token {
        Some(pasted) => sign_in(&site, &headers, pasted, &fields.next),
        None if Visitor::of(&site, &headers).is_some() => {
            Redirect::to(on_this_site(&fields.next)).into_response()
        }
        None => show(StatusCode::OK, &fields.next, None),
    }
}

pub async fn submit(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Response {
    sign_in(&site, &headers, &fields.token.unwrap_or_default(), &fields.next)
}

fn sign_in(site: &Site, headers: &HeaderMap, pasted: &str, next: &str) -> Response {
    let pasted = pasted.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let secret = pasted.parse::<FarmUrl>().map_or(pasted.into(), |url| url.token);
    let error = match site.lab.access.role_of(&secret) {
        Some(role) if role.covers(Role::Viewer) => {
            return set_cookie(
                site,
                headers,
                &cookie_value(site, &secret, role),
                on_this_site(next),
            );
        }
        Some(_) => "That is an agent's token, which cannot read results. Ask for a viewer's.",
        None => "That token is unknown, cut short or revoked. Paste the whole line.",
    };
    show(StatusCode::FORBIDDEN, next, Some(error))
}

pub async fn sign_out(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    set_cookie(&site, &headers, "", "/sign-in")
}

/// An empty value removes it. `Lax` lets a link in a chat message open its page.
fn set_cookie(site: &Site, headers: &HeaderMap, value: &str, next: &str) -> Response {
    let is_secure = site.lab.url.tls || header_text(headers, "x-forwarded-proto") == Some("https");
    let age = if value.is_empty() { Duration::ZERO } else { COOKIE_AGE };
    let cookie = Cookie::build((cookie_name(site), value.to_owned())).path("/").http_only(true);
    let cookie = cookie.max_age(age.try_into().unwrap_or_default()).same_site(SameSite::Lax);
    (CookieJar::new().add(cookie.secure(is_secure)), Redirect::to(next)).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_never_leads_to_another_site() {
        for next in ["", "//a.invalid", "/\\a.invalid", "/\t/a.invalid", "https://a.invalid", "é"]
        {
            assert_eq!(on_this_site(next), "/", "{next:?}");
        }
        assert_eq!(on_this_site("/runs/7?q=a%2F/b"), "/runs/7?q=a%2F/b");
    }
}
