//! The coordinator's certificate.

use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use tonic::transport::Identity;

#[derive(Debug, Clone, Default)]
pub enum Security {
    /// Plain text on loopback; beyond it, TLS with a generated certificate.
    #[default]
    Automatic,
    PlainText,
    /// The lab's own, as PEM files.
    Certificate {
        chain: PathBuf,
        key: PathBuf,
    },
}

impl Security {
    /// The identity to serve with and its certificate's pin; none for plain text.
    pub fn identity(
        &self,
        address: SocketAddr,
        state: &Path,
    ) -> Result<Option<(Identity, String)>, String> {
        let (chain, key) = match self {
            Self::PlainText => return Ok(None),
            Self::Automatic if address.ip().is_loopback() => return Ok(None),
            Self::Automatic => generated(state)?,
            Self::Certificate { chain, key } => (chain.clone(), key.clone()),
        };
        let read = |path: &Path| {
            std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        };
        let pem = read(&chain)?;
        let der = CertificateDer::from_pem_slice(&pem)
            .map_err(|error| format!("{} holds no PEM certificate: {error}", chain.display()))?;
        Ok(Some((Identity::from_pem(pem, read(&key)?), farm_proto::certificate_pin(&der))))
    }
}

/// Made once and kept, since every URL pins it.
fn generated(state: &Path) -> Result<(PathBuf, PathBuf), String> {
    let (chain, key) = (state.join("certificate.pem"), state.join("key.pem"));
    if !chain.exists() {
        let made = rcgen::generate_simple_self_signed(["farm".to_owned()])
            .map_err(|error| format!("cannot make a certificate: {error}"))?;
        for (path, pem) in [(&key, made.signing_key.serialize_pem()), (&chain, made.cert.pem())] {
            farm_state::write_private(path, pem.as_bytes()).map_err(|error| error.to_string())?;
        }
    }
    Ok((chain, key))
}
