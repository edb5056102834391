//! The coordinator's certificate.

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_rustls::TlsAcceptor;

/// The generated certificate and its key, in one file so that they are always a pair.
pub const GENERATED: &str = "identity.pem";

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
    /// What to serve with, and its certificate's pin; none for plain text.
    pub(crate) fn acceptor(
        &self,
        address: SocketAddr,
        files: &Path,
    ) -> Result<Option<(TlsAcceptor, String)>, String> {
        let (chain, key) = match self {
            Self::PlainText => return Ok(None),
            Self::Automatic if address.ip().is_loopback() => return Ok(None),
            Self::Automatic => generated(files).map(|file| (file.clone(), file))?,
            Self::Certificate { chain, key } => (chain.clone(), key.clone()),
        };
        let read = |path: &Path| {
            let bytes = std::fs::read(path);
            let bytes =
                bytes.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            Ok::<_, String>(farm_model::text::decode(&bytes).into_owned())
        };
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(read(&chain)?.as_bytes())
            .collect::<Result<_, _>>()
            .map_err(|error| format!("{} is damaged: {error}", chain.display()))?;
        let none = || format!("{} holds no PEM certificate", chain.display());
        let pin = farm_proto::certificate_pin(certificates.first().ok_or_else(none)?);
        let private = PrivateKeyDer::from_pem_slice(read(&key)?.as_bytes())
            .map_err(|error| format!("{} holds no PEM private key: {error}", key.display()))?;
        let provider = farm_proto::crypto_provider();
        let mut config = rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(certificates, private)
            })
            .map_err(|error| format!("{} and {}: {error}", chain.display(), key.display()))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Some((Arc::new(config).into(), pin)))
    }
}

/// Made once and kept, since every URL pins it.
fn generated(files: &Path) -> Result<PathBuf, String> {
    let make = || {
        let made = rcgen::generate_simple_self_signed(["farm".to_owned()]);
        made.map(|made| made.cert.pem() + &made.signing_key.serialize_pem())
            .map_err(std::io::Error::other)
    };
    let file = files.join(GENERATED);
    crate::shared_file::get_or_make(&file, make).map(|_| file).map_err(|error| error.to_string())
}
