//! The addresses of a coordinator, and the files that hold its URLs.

use super::{FOLDER, ServerError};
use crate::lab::access::Access;
use crate::store::StoreError;
use farm_model::Role;
use farm_proto::FarmUrl;
use farm_state::{Folder, write_private};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

/// The admin's URL as seen from this machine, whatever name others know it by.
const LOCAL_URL: &str = "local.url";

/// The admin's URL of the coordinator that is running on this state folder, if one is.
pub fn running_coordinator(state: &Path) -> Option<FarmUrl> {
    let folder = state.join(FOLDER);
    Folder::is_locked(&folder).then(|| read(&folder.join(LOCAL_URL))).flatten()
}

pub fn write_local(state: &Path, url: &FarmUrl) -> std::io::Result<()> {
    write(&state.join(FOLDER).join(LOCAL_URL), url)
}

/// Writes `agent.url` and `admin.url`. Returns the admin's token.
pub async fn write_public(
    state: &Path,
    access: &Access,
    url: &FarmUrl,
) -> Result<String, ServerError> {
    let mut token = String::new();
    for role in [Role::Agent, Role::Admin] {
        let file = state.join(format!("{role}.url"));
        token = standing_token(access, &file, role).await?;
        write(&file, &FarmUrl { token: token.clone(), ..url.clone() })?;
    }
    Ok(token)
}

fn write(path: &Path, url: &FarmUrl) -> std::io::Result<()> {
    write_private(path, format!("{}\n", url.reveal()).as_bytes())
}

fn read(path: &Path) -> Option<FarmUrl> {
    std::fs::read_to_string(path).ok()?.parse().ok()
}

/// The token in a URL file, so that pasted lines stay good; or a new one if that is gone.
async fn standing_token(access: &Access, file: &Path, role: Role) -> Result<String, StoreError> {
    if let Some(url) = read(file).filter(|url| access.role_of(&url.token) == Some(role)) {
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

pub fn local_address(mut bound: SocketAddr) -> String {
    match bound.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => bound.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => bound.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    bound.to_string()
}

pub fn public_address(bound: SocketAddr, advertise: Option<&str>) -> String {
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
