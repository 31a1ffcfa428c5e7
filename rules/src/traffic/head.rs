//! The checks that leave a request's head with one meaning.

use http::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, Method, Version};

use super::{Methods, split_port};
use crate::{Destination, Host, Reason, Refusal, Scheme};

const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];
const PATH_OVERRIDES: [&str; 2] = ["x-original-url", "x-rewrite-url"];

/// Finds the destination, and checks that the tunnel, the URL and the `Host` header agree on it.
pub(super) fn destination(
    tunnel: Option<&Destination>,
    head: &Parts,
) -> Result<Destination, Refusal> {
    let scheme = head.uri.scheme_str().map(|name| {
        Scheme::parse(name)
            .filter(|scheme| scheme.is_http())
            .ok_or_else(|| Refusal::bad_request("the URL's scheme is neither https nor http"))
    });
    let destination = match (tunnel, scheme.transpose()?, head.uri.authority()) {
        (Some(tunnel), scheme, authority) => {
            if scheme.is_some_and(|scheme| scheme != tunnel.scheme) {
                return Err(mismatch(tunnel));
            }
            authority.map(|authority| check_agrees(authority.as_str(), tunnel)).transpose()?;
            tunnel.clone()
        }
        (None, Some(scheme), Some(authority)) => {
            let (host, port) = Host::parse_authority(authority.as_str())?;
            Destination { scheme, host, port: port.or(scheme.default_port()).unwrap_or_default() }
        }
        (None, ..) => return Err(Refusal::bad_request("a request to a proxy needs a whole URL")),
    };
    let hosts = head.headers.get_all(HOST);
    for value in &hosts {
        check_agrees(value.to_str().unwrap_or_default(), &destination)?;
    }
    if hosts.iter().nth(1).is_some() {
        return Err(Refusal::bad_request("the request has two Host headers"));
    }
    Ok(destination)
}

fn check_agrees(authority: &str, destination: &Destination) -> Result<(), Refusal> {
    let (host, port) = split_port(authority)?;
    let same_host = destination.host.name() == Some(host) || Host::parse(host)? == destination.host;
    if same_host && port.is_none_or(|port| port == destination.port) {
        return Ok(());
    }
    Err(mismatch(destination))
}

fn mismatch(destination: &Destination) -> Refusal {
    let detail = format!("the request is bound for {destination} but names another destination");
    Refusal::new(Reason::HostMismatch, detail)
}

/// Refuses a body whose end two servers could find in different places.
pub(super) fn check_framing(head: &Parts) -> Result<(), Refusal> {
    let mut lengths = head.headers.get_all(CONTENT_LENGTH).into_iter();
    let mut codings = head.headers.get_all(TRANSFER_ENCODING).into_iter();
    let is_clear = match (lengths.next(), codings.next()) {
        (None, None) => true,
        (Some(length), None) => {
            !length.is_empty() && length.as_bytes().iter().all(u8::is_ascii_digit)
        }
        (None, Some(coding)) => {
            head.version == Version::HTTP_11 && coding.as_bytes().eq_ignore_ascii_case(b"chunked")
        }
        (Some(_), Some(_)) => false,
    };
    if is_clear && lengths.next().is_none() && codings.next().is_none() {
        return Ok(());
    }
    Err(Refusal::bad_request("a body needs one Content-Length, or chunked encoding alone"))
}

/// Whether the request asks for a WebSocket and for no other protocol.
pub(super) fn is_websocket(head: &Parts) -> bool {
    let mut protocols = tokens(&head.headers, UPGRADE);
    protocols.next().is_some_and(|protocol| protocol.eq_ignore_ascii_case(b"websocket"))
        && protocols.next().is_none()
        && head.method == Method::GET
        && head.version == Version::HTTP_11
        && tokens(&head.headers, CONNECTION).any(|token| token.eq_ignore_ascii_case(b"upgrade"))
}

fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter();
    values.flat_map(|value| value.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

/// What the request asks a framework to use in place of its method and its path.
pub(super) struct Overrides<'a> {
    pub(super) methods: Methods,
    pub(super) paths: Vec<&'a [u8]>,
}

pub(super) fn overrides(head: &Parts) -> Result<Overrides<'_>, Refusal> {
    let mut found = Overrides { methods: Methods::NONE, paths: Vec::new() };
    for (name, value) in head.headers.iter().filter(|(name, _)| name.as_str().starts_with('x')) {
        if is_among(name, &METHOD_OVERRIDES) {
            for method in value.to_str().unwrap_or_default().split(',') {
                found.methods |= Methods::overriding(method.trim());
            }
        } else if is_among(name, &PATH_OVERRIDES) {
            found.paths.push(path_of(value.as_bytes())?);
        }
    }
    for parameter in head.uri.query().unwrap_or_default().split(['&', ';']) {
        // Decoding allocates, and only these spellings can become one of the names.
        if parameter.starts_with(['_', '%', '.', '$'])
            && let Some((name, value)) = form_urlencoded::parse(parameter.as_bytes()).next()
            && matches!(&*name, "_method" | ".method" | "$httpMethod")
        {
            found.methods |= Methods::overriding(value.trim());
        }
    }
    Ok(found)
}

/// CGI and its heirs read `_` in a header's name as `-`.
fn is_among(name: &HeaderName, known: &[&str]) -> bool {
    let dashed = name.as_str().bytes().map(|byte| if byte == b'_' { b'-' } else { byte });
    known.iter().any(|known| dashed.clone().eq(known.bytes()))
}

fn path_of(value: &[u8]) -> Result<&[u8], Refusal> {
    if value.starts_with(b"/") {
        return Ok(value);
    }
    Err(Refusal::bad_request("a header that overrides the path must hold a path"))
}
