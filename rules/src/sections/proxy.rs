//! `upstream.proxy`.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::Reader;
use crate::error::{PolicyError, Result};
use crate::yaml::{Key, Node, Section, Shape};
use crate::{Bypass, Host, Source};

pub(super) const SHAPE: Shape = Shape::Either(&[Shape::Text, Shape::Section(&PROXY)]);

const PROXY: Section = Section {
    keys: &[
        Key::required("url", Shape::Text, "It is http://HOST:PORT or https://HOST:PORT."),
        Key::optional("credentials", Shape::Text, "A secret source that holds user:password."),
        Key::optional("bypass", Shape::List(&Shape::Text), "What to reach directly, as NO_PROXY."),
    ],
};

/// A proxy through which Lazaret connects. It prints as its URL.
#[derive(Clone, Debug, PartialEq)]
pub struct UpstreamProxy {
    /// Whether the connection to the proxy is itself TLS.
    pub tls: bool,
    /// The proxy's host.
    pub host: Host,
    /// The proxy's port.
    pub port: u16,
    /// Where `user:password` is kept.
    pub credentials: Option<Source>,
    /// What is reached directly.
    pub bypass: Bypass,
}

impl UpstreamProxy {
    /// Reads the values of `HTTPS_PROXY` and `NO_PROXY`. The URL's `user:password` comes back
    /// beside the proxy, decoded, and never in an error.
    pub fn from_environment(
        https_proxy: &str,
        no_proxy: &str,
    ) -> Result<(Self, Option<String>), String> {
        let (proxy, userinfo) = parse_url(https_proxy.trim())?;
        let credentials = userinfo.map(|userinfo| {
            let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
            let decode = |text| percent_decode_str(text).decode_utf8_lossy();
            format!("{}:{}", decode(user), decode(password))
        });
        Ok((Self { bypass: Bypass::from_no_proxy(no_proxy), ..proxy }, credentials))
    }
}

impl fmt::Display for UpstreamProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.tls { "https" } else { "http" }, self.host, self.port)
    }
}

pub(super) fn read(node: &Node, reader: &Reader) -> Result<UpstreamProxy> {
    if !node.is_map() {
        return node.parse(url_without_password);
    }
    let fields = node.fields(&PROXY)?;
    let source = |node: &Node| node.parse(|text| Source::parse(text, reader));
    Ok(UpstreamProxy {
        credentials: fields.read("credentials", source)?,
        bypass: Bypass::read(fields.items("bypass")?)?,
        ..fields.require("url")?.parse(url_without_password)?
    })
}

fn url_without_password(url: &str) -> Result<UpstreamProxy> {
    match parse_url(url)? {
        (proxy, None) => Ok(proxy),
        (_, Some(_)) => Err(PolicyError::new(
            "the proxy's URL cannot hold a user name or password",
        )
        .help("write proxy: {url: URL, credentials: \"env:NAME\"}, with user:password in NAME")),
    }
}

fn parse_url(url: &str) -> Result<(UpstreamProxy, Option<&str>), String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let tls = match &*scheme.to_ascii_lowercase() {
        "http" => false,
        "https" => true,
        _ => return Err("the proxy's URL must start with http:// or https://".into()),
    };
    let (userinfo, authority) = rest.rsplit_once('@').map_or((None, rest), |(a, b)| (Some(a), b));
    let (host, port) = Host::parse_authority(authority.trim_end_matches('/'))
        .map_err(|refusal| format!("the proxy's URL cannot be used: {refusal}"))?;
    let port = port.unwrap_or(if tls { 443 } else { 80 });
    Ok((UpstreamProxy { tls, host, port, credentials: None, bypass: Bypass::default() }, userinfo))
}
