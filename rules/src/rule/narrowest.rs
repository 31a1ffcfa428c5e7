//! The rule to suggest for a request that was refused.

use super::PathPattern;
use super::parse::starts_like_range;
use crate::traffic::{Methods, Readings, normalize_escapes};
use crate::{Destination, Scheme};

const MAX_SUGGESTED_PATH_BYTES: usize = 1024;

/// The narrowest rule that allows this request. `WS` as the method stands for a WebSocket.
///
/// A method or a path that no rule can name exactly is left out, which widens the rule.
pub fn narrowest_rule(
    method: Option<&str>,
    destination: &Destination,
    path: Option<&str>,
) -> String {
    let Destination { scheme, host, port } = destination;
    let is_read = scheme.is_http();
    let method = method.filter(|name| is_read && Methods::ALL.names().any(|known| known == *name));
    let path = path.filter(|_| is_read).and_then(exact_pattern).unwrap_or_default();
    // Without its port, `10.0.0.1/8` would be an address range.
    let could_be_range = host.ip().is_some() && starts_like_range(&path);

    let mut rule = method.map(|method| format!("{method} ")).unwrap_or_default();
    let could_be_method = host.name().and_then(Methods::named).is_some();
    if *scheme != Scheme::Https || could_be_method {
        rule += &format!("{scheme}://");
    }
    rule += &host.to_string();
    if scheme.default_port() != Some(*port) || could_be_range {
        rule += &format!(":{port}");
    }
    rule + &path
}

/// As [`narrowest_rule`], but `None` where that would allow other methods or paths too.
pub fn exact_rule(
    method: Option<&str>,
    destination: &Destination,
    path: Option<&str>,
) -> Option<String> {
    let has_method = method.is_none_or(|name| Methods::ALL.names().any(|known| known == name));
    let is_exact = has_method && path.is_none_or(|path| exact_pattern(path).is_some());
    (is_exact || destination.scheme.is_opaque()).then(|| narrowest_rule(method, destination, path))
}

fn exact_pattern(path: &str) -> Option<String> {
    let text = normalize_escapes(path);
    // A `*` that the sandbox chose must not become a wildcard that looks exact.
    if !text.starts_with('/') || text.contains('*') || text.len() > MAX_SUGGESTED_PATH_BYTES {
        return None;
    }
    let readings = Readings::of(path, &[]).ok()?;
    PathPattern::parse(&text).ok()??.matches_every(readings.iter(path)).then_some(text)
}
