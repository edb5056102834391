//! Starts and stops a coordinator on a state folder.

use crate::access::Access;
use crate::engine::Engine;
use crate::log_files::LogFiles;
use crate::service::Services;
use crate::store::{Store, StoreError};
use crate::tls::Security;
use crate::{Settings, WebSettings, builds, sweeps};
use farm_model::Role;
use farm_proto::{FarmUrl, KEEPALIVE};
use farm_state::{Folder, FolderError, write_private};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

/// Outlasts a restart of either side and a short cut of the link.
pub const DEFAULT_LEASE_TIME: Duration = Duration::from_secs(15);
const FOLDER: &str = "coordinator";
const DATABASE: &str = "farm.db";
/// The admin's URL as seen from this machine, whatever name others know it by.
const LOCAL_URL: &str = "local.url";
/// How long open streams get to end by themselves.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Config {
    pub state: PathBuf,
    pub listen: String,
    /// The name, and perhaps port, by which other machines reach this one.
    pub advertise: Option<String>,
    /// An SQLite file in place of the one in the state folder.
    pub database: Option<PathBuf>,
    pub security: Security,
    pub lease_time: Duration,
    pub settings: Settings,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("cannot use the database: {0}")]
    Store(#[from] StoreError),
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(String, std::io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("{0} holds no runs yet; start with farm run, or name a coordinator with --url")]
    Empty(PathBuf),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub struct Coordinator {
    /// For this machine, and good only as long as this process lives.
    pub admin_url: FarmUrl,
    pub agent_url: FarmUrl,
    /// For others.
    pub public_url: FarmUrl,
    access: Access,
    stop: watch::Sender<bool>,
    server: JoinHandle<()>,
    engine: JoinHandle<()>,
    store: Store,
    _folder: Option<Folder>,
}

/// Where a coordinator keeps its state and listens.
struct Site {
    folder: PathBuf,
    database: PathBuf,
    listener: TcpListener,
    identity: Option<Identity>,
    settings: Settings,
    /// Whether sweeps fire, and old things expire.
    is_lab: bool,
    /// Less the token.
    url: FarmUrl,
}

impl Site {
    async fn private(folder: &Path) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?.to_string();
        let url = FarmUrl { tls: false, token: String::new(), address, pin: None };
        Ok(Self {
            folder: folder.into(),
            database: folder.join(DATABASE),
            listener,
            identity: None,
            settings: Settings::default(),
            is_lab: false,
            url,
        })
    }
}

/// The admin's URL of the coordinator that is running on this state folder, if one is.
pub fn running_coordinator(state: &Path) -> Option<FarmUrl> {
    let folder = state.join(FOLDER);
    Folder::is_locked(&folder).then(|| read_url(&folder.join(LOCAL_URL))).flatten()
}

fn write_url(path: &Path, url: &FarmUrl) -> std::io::Result<()> {
    write_private(path, format!("{}\n", url.reveal()).as_bytes())
}

fn read_url(path: &Path) -> Option<FarmUrl> {
    std::fs::read_to_string(path).ok()?.parse().ok()
}

pub fn has_database(state: &Path) -> bool {
    state.join(FOLDER).join(DATABASE).exists()
}

impl Coordinator {
    /// Serves the lab, and writes `admin.url` and `agent.url` into the state folder.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let folder = Folder::lock(&config.state.join(FOLDER))?;
        let listener = TcpListener::bind(&config.listen).await;
        let listener =
            listener.map_err(|error| StartError::Listen(config.listen.clone(), error))?;
        let bound = listener.local_addr()?;
        let tls = config.security.identity(bound, folder.path()).map_err(StartError::Tls)?;
        let (identity, pin) = tls.unzip();
        let address = public_address(bound, config.advertise.as_deref());
        let url = FarmUrl { tls: pin.is_some(), token: String::new(), address, pin };
        let database = config.database.unwrap_or(folder.path().join(DATABASE));
        let site = Site {
            folder: folder.path().into(),
            database,
            listener,
            identity,
            url,
            settings: config.settings,
            is_lab: true,
        };
        let local = site.folder.join(LOCAL_URL);
        let coordinator = Self::launch(site, Some((folder, config.lease_time))).await?;
        for role in [Role::Agent, Role::Admin] {
            let file = config.state.join(format!("{role}.url"));
            let token = standing_token(&coordinator.access, &file, role).await?;
            if role == Role::Admin {
                // The lasting token, so that a client on this folder outlives a restart.
                write_url(
                    &local,
                    &FarmUrl { token: token.clone(), ..coordinator.admin_url.clone() },
                )?;
            }
            write_url(&file, &FarmUrl { token, ..coordinator.public_url.clone() })?;
        }
        Ok(coordinator)
    }

    /// Serves this machine alone, and leaves the URLs of a lab on the same folder as they are.
    pub async fn start_private(state: &Path) -> Result<Self, StartError> {
        let folder = Folder::lock(&state.join(FOLDER))?;
        let (site, local) = (Site::private(folder.path()).await?, folder.path().join(LOCAL_URL));
        let coordinator = Self::launch(site, Some((folder, DEFAULT_LEASE_TIME))).await?;
        write_url(&local, &coordinator.admin_url)?;
        Ok(coordinator)
    }

    /// Serves a state folder's stored results to this process alone. Nothing is scheduled.
    pub async fn start_for_reading(state: &Path) -> Result<Self, StartError> {
        if !has_database(state) {
            return Err(StartError::Empty(state.into()));
        }
        Self::launch(Site::private(&state.join(FOLDER)).await?, None).await
    }

    /// Serves a state folder's stored results as web pages. Nothing is scheduled.
    pub async fn start_for_pages(
        state: &Path,
        listen: &str,
        web: WebSettings,
    ) -> Result<Self, StartError> {
        if !has_database(state) {
            return Err(StartError::Empty(state.into()));
        }
        let mut site = Site::private(&state.join(FOLDER)).await?;
        site.listener = TcpListener::bind(listen)
            .await
            .map_err(|error| StartError::Listen(listen.into(), error))?;
        site.url.address = public_address(site.listener.local_addr()?, None);
        site.settings.web = web;
        Self::launch(site, None).await
    }

    /// `owner` is the locked folder and the lease time of a coordinator that schedules.
    async fn launch(site: Site, owner: Option<(Folder, Duration)>) -> Result<Self, StartError> {
        let (folder, lease_time) = owner.unzip();
        let mut store = Store::open(&site.database).await?;
        if folder.is_some() {
            store.take_over().await?;
        }
        let access = Access::load(store.clone()).await?;
        let (stop, stopping) = watch::channel(false);
        let (engine, task) = Engine::start(store.clone(), lease_time, stopping.clone()).await?;
        let address = local_address(site.listener.local_addr()?);
        let local = |role| {
            let token = access.create_transient(if folder.is_some() { role } else { Role::Viewer });
            FarmUrl { token, address: address.clone(), ..site.url.clone() }
        };
        let (admin_url, agent_url) = (local(Role::Admin), local(Role::Agent));
        let (logs, url) = (LogFiles::new(&site.folder), site.url.clone());
        let services = Services {
            engine,
            store: store.clone(),
            access: access.clone(),
            logs,
            url,
            stopping,
            files: site.folder.clone(),
            settings: site.settings.into(),
        };
        if site.is_lab {
            let (services, mut stopping) = (services.clone(), services.stopping.clone());
            tokio::spawn(async move {
                let upkeep = async {
                    tokio::join!(builds::upkeep(services.clone()), sweeps::upkeep(services))
                };
                tokio::select! {
                    _ = upkeep => {}
                    _ = stopping.wait_for(|stop| *stop) => {}
                }
            });
        }
        let server = serve(services, site.listener, site.identity)?;
        let public_url = site.url;
        Ok(Self {
            admin_url,
            agent_url,
            public_url,
            access,
            stop,
            server,
            engine: task,
            store,
            _folder: folder,
        })
    }

    /// Waits until the coordinator cannot go on: another has taken over its database.
    pub async fn failed(&mut self) {
        let _ = (&mut self.engine).await;
    }

    /// Open runs stay open, and go on at the next start.
    pub async fn stop(mut self) {
        self.stop.send_replace(true);
        if tokio::time::timeout(STOP_PATIENCE, &mut self.server).await.is_err() {
            self.server.abort();
        }
        if !self.engine.is_finished() {
            let _ = self.engine.await;
        }
        let _ = tokio::time::timeout(STOP_PATIENCE, self.store.close()).await;
    }
}

/// The token in a URL file, so that pasted lines stay good; or a new one if that is gone.
async fn standing_token(access: &Access, file: &Path, role: Role) -> Result<String, StoreError> {
    if let Some(url) = read_url(file).filter(|url| access.role_of(&url.token) == Some(role)) {
        return Ok(url.token);
    }
    // An older token of this name may still be in use elsewhere, so it stays.
    let mut name = role.to_string();
    for number in 2.. {
        if let Some(secret) = access.create(&name, role).await? {
            return Ok(secret);
        }
        name = format!("{role}-{number}");
    }
    unreachable!("some number is free")
}

fn serve(
    services: Services,
    listener: TcpListener,
    identity: Option<Identity>,
) -> Result<JoinHandle<()>, StartError> {
    let mut builder = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE));
    if let Some(identity) = identity {
        let tls = ServerTlsConfig::new().identity(identity).timeout(Duration::from_secs(10));
        let root_cause = |error| farm_proto::describe(&tonic::Status::from_error(Box::new(error)));
        builder = builder.tls_config(tls).map_err(|error| StartError::Tls(root_cause(error)))?;
    }
    let mut stopping = services.stopping.clone();
    let stopped = async move { drop(stopping.wait_for(|stop| *stop).await) };
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let server =
        builder.add_routes(services.routes()).serve_with_incoming_shutdown(incoming, stopped);
    Ok(tokio::spawn(async move {
        if let Err(error) = server.await {
            tracing::error!("the server has stopped: {error}");
        }
    }))
}

fn local_address(mut bound: SocketAddr) -> String {
    match bound.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => bound.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => bound.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    bound.to_string()
}

fn public_address(bound: SocketAddr, advertise: Option<&str>) -> String {
    let has_port =
        |host: &str| host.rsplit_once(':').is_some_and(|(_, p)| p.parse::<u16>().is_ok());
    match advertise {
        Some(host) if host.parse::<Ipv6Addr>().is_ok() => format!("[{host}]:{}", bound.port()),
        Some(address) if has_port(address) => address.into(),
        Some(host) => format!("{host}:{}", bound.port()),
        None if bound.ip().is_unspecified() => {
            format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), bound.port())
        }
        None => bound.to_string(),
    }
}
