//! Why a request cannot be answered, as a page, as JSON or as gRPC.

use super::page::{API, Frame};
use crate::error::{Error, ErrorKind};
use crate::service::is_grpc;
use crate::store::StoreError;
use askama::Template;
use axum::Json;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Template)]
#[template(path = "problem.html")]
pub struct Problem {
    pub status: StatusCode,
    message: String,
    /// The page that a browser is sent to in its place.
    instead: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), instead: None }
    }

    pub fn or_see(self, instead: Option<String>) -> Self {
        Self { instead, ..self }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn internal(message: String) -> Self {
        tracing::error!("a page has failed: {message}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    fn title(&self) -> &'static str {
        self.status.canonical_reason().unwrap_or_default()
    }

    /// In the form that the path asks for.
    pub fn answer(self, uri: &Uri) -> Response {
        if uri.path().starts_with(API) {
            return (self.status, Json(json!({ "error": self.message }))).into_response();
        }
        self.into_response()
    }
}

/// As a page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        if let Some(page) = &self.instead {
            return Redirect::to(page).into_response();
        }
        (self.status, Frame::around(self.title().into(), &self)).into_response()
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<Error> for Problem {
    fn from(Error { kind, message }: Error) -> Self {
        match kind {
            ErrorKind::NotFound => Self::not_found(message),
            ErrorKind::InvalidArgument => Self::bad_request(message),
            ErrorKind::PermissionDenied => Self::forbidden(message),
            ErrorKind::FailedPrecondition => Self::new(StatusCode::CONFLICT, message),
            ErrorKind::Internal => Self::internal(message),
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, message),
        }
    }
}

/// gRPC clients tell an older coordinator by `UNIMPLEMENTED`.
pub async fn unknown_path(uri: Uri, headers: HeaderMap) -> Response {
    if is_grpc(&headers) {
        return tonic::Status::unimplemented("").into_http();
    }
    Problem::not_found(format!("there is no page {}", uri.path())).answer(&uri)
}
