//! The `farm.v1` protocol: generated code, conversions to and from the model, and how to dial.

mod dial;
mod pages;
mod route;
mod tls;
mod url;
mod wire;

pub use dial::{Connection, describe};
pub use pages::pages;
pub use tls::{WRONG_CERTIFICATE, certificate_pin, crypto_provider};
pub use url::FarmUrl;
pub use wire::Wire;

use std::time::Duration;

#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("farm.v1");
}

/// The encoded `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// Raised when one side comes to need something of the other that older versions lack.
pub const REVISION: u32 = 1;

pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// The size of the parts that logs travel in.
pub const CHUNK_BYTES: usize = 256 << 10;

/// Both ends ping this often, and give up on a link whose answer takes as long again.
pub const KEEPALIVE: Duration = Duration::from_secs(4);
