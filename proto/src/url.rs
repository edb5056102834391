//! The one line that holds all that a client needs to reach a coordinator.

use std::fmt;
use std::str::FromStr;

/// `https://TOKEN@HOST:PORT/sha256-PIN`. Without a pin the system's authorities vouch for the
/// certificate; `http` is plain text. Nothing in it needs quoting in a shell.
#[derive(Clone, PartialEq, Eq)]
pub struct FarmUrl {
    pub tls: bool,
    pub token: String,
    /// `HOST:PORT`; for a lab with standby coordinators, several of these, joined by commas.
    pub address: String,
    pub pin: Option<String>,
}

impl FarmUrl {
    /// The whole line, secret included.
    pub fn reveal(&self) -> String {
        let pin = self.pin.as_ref().map(|pin| format!("/sha256-{pin}")).unwrap_or_default();
        format!("{}://{}@{}{pin}", self.scheme(), self.token, self.address)
    }

    /// One URL for each address.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        self.address.split(',').map(|address| Self { address: address.into(), ..self.clone() })
    }

    /// With those of these addresses that it lacks, after its own.
    pub fn with_addresses(&self, addresses: &[String]) -> Self {
        let mut url = self.clone();
        for address in addresses.iter().filter(|address| is_address(address)) {
            if !url.address.split(',').any(|known| known == address) {
                url.address = format!("{},{address}", url.address);
            }
        }
        url
    }

    fn scheme(&self) -> &'static str {
        if self.tls { "https" } else { "http" }
    }
}

fn is_address(text: &str) -> bool {
    !text.contains([',', '@']) && text.parse::<tonic::codegen::http::uri::Authority>().is_ok()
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
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let tls = match scheme.to_ascii_lowercase().as_str() {
            "https" => true,
            "http" => false,
            _ => return Err(bad("it must start with https:// or http://")),
        };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (token, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        if !address.split(',').all(is_address) || !token.chars().all(|c| c.is_ascii_graphic()) {
            return Err(bad("it is not a URL"));
        }
        let is_pin = |pin: &&str| pin.len() == 64 && pin.chars().all(|c| c.is_ascii_hexdigit());
        let pin = match path.trim_matches('/') {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificate_pin;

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

    #[test]
    fn a_url_can_name_several_coordinators() {
        let url: FarmUrl = "https://t@a:1,[::1]:2".parse().unwrap();
        let url = url.with_addresses(&["a:1", "c:3", "no such/host"].map(Into::into));
        let each: Vec<_> = url.each().map(|one| one.reveal()).collect();
        assert_eq!(each, ["https://t@a:1", "https://t@[::1]:2", "https://t@c:3"]);
        assert!("https://t@a:1,".parse::<FarmUrl>().is_err());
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
