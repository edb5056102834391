//! The one line that holds all that a client needs to reach a coordinator.

use std::fmt;
use std::str::FromStr;
use tonic::transport::Uri;

/// `https://TOKEN@HOST:PORT/sha256-PIN`. Without a pin the system's authorities vouch for the
/// certificate; `http` is plain text. Nothing in it needs quoting in a shell.
#[derive(Clone, PartialEq, Eq)]
pub struct FarmUrl {
    pub tls: bool,
    pub token: String,
    /// `HOST:PORT`.
    pub address: String,
    pub pin: Option<String>,
}

impl FarmUrl {
    /// The whole line, secret included.
    pub fn reveal(&self) -> String {
        let pin = self.pin.as_ref().map(|pin| format!("/sha256-{pin}")).unwrap_or_default();
        format!("{}://{}@{}{pin}", self.scheme(), self.token, self.address)
    }

    fn scheme(&self) -> &'static str {
        if self.tls { "https" } else { "http" }
    }
}

/// Leaves out the token.
impl fmt::Display for FarmUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.address)
    }
}

impl fmt::Debug for FarmUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Errors never quote the text, which may hold a token.
impl FromStr for FarmUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = |cause: &str| {
            format!("bad URL: {cause}; paste the line in the coordinator's admin.url or agent.url")
        };
        let uri: Uri = text.trim().parse().map_err(|_| bad("it is not a URL"))?;
        let tls = match uri.scheme_str() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(bad("it must start with https:// or http://")),
        };
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let (token, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let is_pin = |pin: &&str| pin.len() == 64 && pin.chars().all(|c| c.is_ascii_hexdigit());
        let pin = match uri.path().trim_matches('/') {
            "" => None,
            path => match path.strip_prefix("sha256-").filter(is_pin) {
                Some(pin) if tls => Some(pin.to_lowercase()),
                Some(_) => return Err(bad("a certificate's fingerprint needs https://")),
                None => return Err(bad("the certificate's fingerprint is damaged or cut short")),
            },
        };
        Ok(Self { tls, token: token.into(), address: address.into(), pin })
    }
}

/// The SHA-256 of a certificate's DER form.
pub fn certificate_pin(der: &[u8]) -> String {
    farm_model::text::hex(ring::digest::digest(&ring::digest::SHA256, der).as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_line_reads_back_and_prints_without_its_token() {
        let line = format!("https://s3cret@[::1]:7878/sha256-{}", certificate_pin(b"x"));
        let url: FarmUrl = format!(" {line}\r\n").parse().unwrap();
        assert_eq!(url.reveal(), line);
        assert_eq!(format!("{url} {url:?}"), "https://[::1]:7878 https://[::1]:7878");
    }

    #[test]
    fn a_pin_that_is_cut_short_is_not_taken_for_none() {
        let error = "https://s3cret@lab:1/sha256-abc".parse::<FarmUrl>().unwrap_err();
        assert!(error.contains("cut short") && !error.contains("s3cret"), "{error}");
    }

    proptest::proptest! {
        #[test]
        fn what_parses_survives_a_round_trip(text in r"https?://[a-z0-9@:/.\[\]-]{0,30}") {
            if let Ok(url) = text.parse::<FarmUrl>() {
                proptest::prop_assert_eq!(url.reveal().parse::<FarmUrl>().ok(), Some(url));
            }
        }
    }
}
