//! Files behind `http`, `https` and `s3` URLs, read by range requests.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

const SCHEMES: [&str; 3] = ["http://", "https://", "s3://"];
/// The delay before each retry.
const RETRY_DELAYS_MS: [u64; 4] = [100, 500, 2_000, 5_000];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// A request doubles in size while the reads are sequential.
const MIN_REQUEST_BYTES: u64 = 1 << 17;
const MAX_REQUEST_BYTES: u64 = 1 << 22;

static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_idle_connections(64)
        .max_idle_connections_per_host(64)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(REQUEST_TIMEOUT));
    config.build().into()
});

/// The byte offset at which the first URL in `text` starts.
fn find_url(text: &str) -> Option<usize> {
    SCHEMES.iter().filter_map(|scheme| text.to_ascii_lowercase().find(scheme)).min()
}

pub fn is_url(text: &str) -> bool {
    find_url(text) == Some(0)
}

/// Removes the user name, password and query of each URL in one command-line argument, since they may be credentials.
pub fn redact_urls(argument: &str) -> String {
    let parts = argument.split("##idx##").map(|part| {
        let Some((prefix, rest)) =
            find_url(part).and_then(|start| Some(part.split_at(start + part[start..].find("://")? + 3)))
        else {
            return part.into();
        };
        // A secret key may have a `/`, so the last `@` ends the user information.
        let rest = rest.split('?').next().unwrap_or_default();
        format!("{prefix}{}", rest.rsplit('@').next().unwrap_or_default())
    });
    parts.collect::<Vec<String>>().join("##idx##")
}

/// A failure of the network or the server, as opposed to corrupt data.
#[derive(Debug)]
struct TransferError(String);

impl std::fmt::Display for TransferError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TransferError {}

pub fn is_transfer_error(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<TransferError>())
}

fn create_error(kind: io::ErrorKind, message: impl Into<String>) -> io::Error {
    io::Error::new(kind, TransferError(message.into()))
}

enum Endpoint {
    Http(Url),
    S3 { bucket: Bucket, key: String, credentials: Option<Credentials> },
}

/// The length and the `ETag` or `Last-Modified` of a file, which every response must repeat.
type Version = (u64, Option<Vec<u8>>);

pub struct RemoteFile {
    endpoint: Endpoint,
    version: Version,
}

impl Endpoint {
    fn parse_url(text: &str) -> Result<Self> {
        let url = Url::parse(text).context("this is not a valid URL")?;
        if url.scheme() != "s3" {
            return Ok(Self::Http(url));
        }
        anyhow::ensure!(
            url.username().is_empty(),
            "give S3 credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the URL"
        );
        let find_variable =
            |names: [&str; 2]| names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        let region = find_variable(["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".into());
        let endpoint = find_variable(["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])
            .unwrap_or(format!("https://s3.{region}.amazonaws.com"));
        let (name, key) = text["s3://".len()..].split_once('/').context("write s3://BUCKET/KEY")?;
        let endpoint = endpoint.parse().context("AWS_ENDPOINT_URL or AWS_REGION is invalid")?;
        let bucket =
            Bucket::new(endpoint, UrlStyle::Path, name.to_string(), region).context("AWS_ENDPOINT_URL is invalid")?;
        Ok(Self::S3 { bucket, key: key.into(), credentials: Credentials::from_env() })
    }

    /// Retries a dropped connection, a timeout and a server error.
    fn fetch_range(&self, start: u64, length: u64) -> io::Result<(Vec<u8>, Version)> {
        let mut delays = RETRY_DELAYS_MS.into_iter();
        loop {
            match (self.request_range(start, length), delays.next()) {
                (Err(error), Some(delay)) if error.kind() == io::ErrorKind::NetworkDown => {
                    log::debug!("retrying a range request: {error}");
                    std::thread::sleep(Duration::from_millis(delay));
                }
                (result, _) => return result,
            }
        }
    }

    fn request_range(&self, start: u64, length: u64) -> io::Result<(Vec<u8>, Version)> {
        let url = match self {
            Self::Http(url) => url.clone(),
            Self::S3 { bucket, key, credentials } => {
                bucket.get_object(credentials.as_ref(), key).sign(10 * REQUEST_TIMEOUT)
            }
        };
        let convert_error = |error: ureq::Error| {
            let is_transient = !matches!(error, ureq::Error::Rustls(_) | ureq::Error::TooManyRedirects)
                && !matches!(&error, ureq::Error::Io(error) if error.kind() == io::ErrorKind::InvalidData);
            let kind = if is_transient { io::ErrorKind::NetworkDown } else { io::ErrorKind::Other };
            create_error(
                kind,
                format!("the transfer failed ({}); check the URL and the network", redact_urls(&error.to_string())),
            )
        };
        let request = AGENT.get(url.as_str()).header("Range", format!("bytes={start}-{}", start + length - 1));
        let mut response = request.call().map_err(convert_error)?;
        let (kind, remedy) = match response.status().as_u16() {
            206 => (None, ""),
            200 => (Some(io::ErrorKind::Unsupported), "it does not support range requests, so download the file"),
            404 => (Some(io::ErrorKind::NotFound), "check the URL"),
            401 | 403 => (Some(io::ErrorKind::PermissionDenied), "check the URL and the credentials"),
            408 | 429 | 500.. => (Some(io::ErrorKind::NetworkDown), "try again later"),
            _ => (Some(io::ErrorKind::Other), "check the URL and, for S3, AWS_REGION"),
        };
        if let Some(kind) = kind {
            return Err(create_error(kind, format!("the server answered {}; {remedy}", response.status())));
        }
        let get_header = |name| response.headers().get(name);
        let total_length = get_header("Content-Range").and_then(|value| {
            value.to_str().ok()?.strip_prefix(&format!("bytes {start}-"))?.split_once('/')?.1.parse::<u64>().ok()
        });
        let Some(total_length) = total_length.filter(|&total_length| total_length > start) else {
            return Err(create_error(
                io::ErrorKind::Other,
                "the server sent another range than was requested; download the file",
            ));
        };
        let validator = get_header("ETag").or(get_header("Last-Modified")).map(|value| value.as_bytes().to_vec());
        let bytes = response.body_mut().with_config().limit(length + 1).read_to_vec().map_err(convert_error)?;
        if bytes.len() as u64 != length.min(total_length - start) {
            return Err(create_error(io::ErrorKind::NetworkDown, "the response was incomplete; check the network"));
        }
        Ok((bytes, (total_length, validator)))
    }
}

impl RemoteFile {
    /// An `io::Error` in the result has the kind `NotFound` or `PermissionDenied` if the server answered so.
    pub fn open_url(url: &str) -> Result<Arc<Self>> {
        let endpoint = Endpoint::parse_url(url)?;
        let (_, version) = endpoint.fetch_range(0, 1)?;
        Ok(Arc::new(Self { endpoint, version }))
    }

    pub fn create_reader(self: &Arc<Self>) -> RemoteReader {
        RemoteReader { file: Arc::clone(self), offset: 0, buffer: Vec::new(), buffer_start: 0 }
    }
}

pub struct RemoteReader {
    file: Arc<RemoteFile>,
    offset: u64,
    buffer: Vec<u8>,
    buffer_start: u64,
}

impl Read for RemoteReader {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.offset >= self.file.version.0 {
            return Ok(0);
        }
        let buffer_end = self.buffer_start + self.buffer.len() as u64;
        if !(self.buffer_start..buffer_end).contains(&self.offset) {
            let length = if self.offset == buffer_end { 2 * self.buffer.len() as u64 } else { 0 };
            let (bytes, version) =
                self.file.endpoint.fetch_range(self.offset, length.clamp(MIN_REQUEST_BYTES, MAX_REQUEST_BYTES))?;
            if version != self.file.version {
                return Err(create_error(
                    io::ErrorKind::Other,
                    "the file changed on the server during the run; run svpipe again",
                ));
            }
            (self.buffer, self.buffer_start) = (bytes, self.offset);
        }
        let count = (&self.buffer[(self.offset - self.buffer_start) as usize..]).read(output)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for RemoteReader {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        let offset = match position {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(distance) => self.file.version.0.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.offset.checked_add_signed(distance),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

#[test]
fn credentials_are_removed_from_urls_and_other_text_is_kept() {
    for (argument, expected) in [
        ("--bam=a=https://user:pass@host/a.bam?token=1", "--bam=a=https://host/a.bam"),
        ("HTTP://host/a.bam?s=1##idx##s3://id:se/cret@bucket/a.bai", "HTTP://host/a.bam##idx##s3://bucket/a.bai"),
        ("what?@a.bam", "what?@a.bam"),
    ] {
        assert_eq!(redact_urls(argument), expected);
    }
}
