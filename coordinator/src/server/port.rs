//! The port: TLS, the probes' routes, and passing every other request to the term that is on.

use super::term::{Handler, Term};
use super::{STOP_PATIENCE, ServerError};
use crate::service;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use farm_proto::KEEPALIVE;
use std::io;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_stream::wrappers::ReceiverStream;
use tonic::codegen::Service;
use tonic::transport::{Server, server::TcpIncoming};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);
const USE_HTTPS: &[u8] =
    b"HTTP/1.1 400 Bad Request\r\nContent-Length: 33\r\nConnection: close\r\n\r\n\
    This port speaks only https://.\r\n";

/// Who answers requests, or why nobody does.
type Serving = Result<Handler, String>;

pub struct Port {
    serving: watch::Sender<Serving>,
    stop: oneshot::Sender<()>,
    server: JoinHandle<()>,
}

pub async fn listen(address: &str) -> Result<TcpListener, ServerError> {
    TcpListener::bind(address).await.map_err(|error| ServerError::Listen(address.into(), error))
}

impl Port {
    pub fn open(listener: TcpListener, tls: Option<TlsAcceptor>) -> Self {
        let (serving, current) = watch::channel(Err("the coordinator is starting".to_owned()));
        let routes = Router::new()
            .route("/healthz", get(async || "alive\n"))
            .route("/readyz", get(readiness))
            .fallback(pass_on)
            .with_state(current);
        let server = Server::builder()
            .accept_http1(true)
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(KEEPALIVE))
            .add_routes(routes.into());
        let (stop, stopped) = oneshot::channel();
        let stopped = async move { drop(stopped.await) };
        let server = tokio::spawn(async move {
            let end = match tls {
                Some(tls) => {
                    server.serve_with_incoming_shutdown(secured(listener, tls), stopped).await
                }
                None => {
                    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
                    server.serve_with_incoming_shutdown(incoming, stopped).await
                }
            };
            if let Err(error) = end {
                tracing::error!("the server has stopped: {error}");
            }
        });
        Self { serving, stop, server }
    }

    pub fn serve(&self, term: &Term) {
        drop(self.serving.send_replace(Ok(term.handler())));
    }

    /// Turns requests away from now on. Returns whether the reason is a new one.
    pub fn stand_by(&self, reason: &str) -> bool {
        self.serving.send_replace(Err(reason.into())).err().as_deref() != Some(reason)
    }

    pub async fn close(mut self) {
        drop(self.stop);
        if tokio::time::timeout(STOP_PATIENCE, &mut self.server).await.is_err() {
            self.server.abort();
        }
    }
}

async fn readiness(State(serving): State<watch::Receiver<Serving>>) -> Response {
    let obstacle = match &*serving.borrow() {
        Ok(handler) => handler.trouble.borrow().clone(),
        Err(reason) => Some(reason.clone()),
    };
    obstacle.map_or_else(|| "ready\n".into_response(), |reason| unavailable(&reason, false))
}

async fn pass_on(State(serving): State<watch::Receiver<Serving>>, request: Request) -> Response {
    let is_grpc = service::is_grpc(request.headers());
    let serving = serving.borrow().clone();
    let Handler { mut routes, mut stopping, .. } = match serving {
        Ok(handler) => handler,
        Err(reason) => return unavailable(&reason, is_grpc),
    };
    // A request that waits for a database that has gone must not outlast the term.
    tokio::select! {
        Ok(response) = routes.call(request) => response,
        _ = stopping.wait_for(|stop| *stop) => unavailable("the coordinator is stopping", is_grpc),
    }
}

fn unavailable(reason: &str, is_grpc: bool) -> Response {
    match is_grpc {
        true => tonic::Status::unavailable(reason).into_http(),
        false => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")).into_response(),
    }
}

/// tonic's own TLS offers only HTTP/2, and probes and scrapers speak HTTP/1.1.
fn secured(
    listener: TcpListener,
    tls: TlsAcceptor,
) -> ReceiverStream<io::Result<TlsStream<TcpStream>>> {
    let (sender, streams) = mpsc::channel(16);
    tokio::spawn(async move {
        loop {
            let accepted = tokio::select! {
                () = sender.closed() => return,
                accepted = listener.accept() => accepted,
            };
            let Ok((stream, _)) = accepted else {
                // Out of file descriptors, most likely.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let handshake = tokio::time::timeout(HANDSHAKE_PATIENCE, greet(stream, tls.clone()));
            let sender = sender.clone();
            tokio::spawn(async move {
                if let Ok(Ok(stream)) = handshake.await {
                    let _ = sender.send(Ok(stream)).await;
                }
            });
        }
    });
    ReceiverStream::new(streams)
}

async fn greet(mut stream: TcpStream, tls: TlsAcceptor) -> io::Result<TlsStream<TcpStream>> {
    stream.set_nodelay(true)?;
    let mut start = [0; 4];
    stream.peek(&mut start).await?;
    if &start != b"GET " {
        return tls.accept(stream).await;
    }
    stream.write_all(USE_HTTPS).await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, answer and all.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    Err(io::ErrorKind::InvalidData.into())
}
