//! What every TLS connection of `farm` shares, and trust in a certificate by its pin.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};

/// Why a handshake fails when the certificate does not fit the pin.
pub const WRONG_CERTIFICATE: &str = "its certificate is not the one that the URL names";

/// Deprecated for want of post-quantum key exchange, but it is the one provider in this build.
#[allow(deprecated)]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The SHA-256 of a certificate's DER form.
pub fn certificate_pin(der: &[u8]) -> String {
    farm_model::text::hex(ring::digest::digest(&ring::digest::SHA256, der).as_ref())
}

/// Trusts exactly one certificate, whatever its names and dates.
#[derive(Debug)]
pub struct Pinned {
    pin: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pinned {
    pub fn new(pin: &str) -> Self {
        Self { pin: pin.into(), algorithms: crypto_provider().signature_verification_algorithms }
    }
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if certificate_pin(certificate) == self.pin {
            return Ok(ServerCertVerified::assertion());
        }
        Err(rustls::Error::General(WRONG_CERTIFICATE.into()))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
