//! OpenSSH's `known_hosts` files.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::public_key::{Certificate, key_line};
use super::wire::Fields;
use crate::{Result, Unreadable};

const USUAL_PORT: u16 = 22;

/// The hosts' keys that some such files hold.
#[derive(Debug, Default)]
pub struct KnownHosts(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    marker: Marker,
    hosts: String,
    key: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Marker {
    None,
    Authority,
    Revoked,
}

impl KnownHosts {
    /// Adds the lines of one file. A damaged line is passed over, as by OpenSSH, unless it has a marker:
    /// it may have revoked a key.
    pub fn add(&mut self, text: &str) -> Result<()> {
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            let entry = Entry::read(line).filter(|_| !line.starts_with('#'));
            if entry.is_none() && line.starts_with('@') {
                return Err(Unreadable::new(format!(
                    "line {number} is not @MARKER HOSTS KEYTYPE KEY"
                )));
            }
            self.0.extend(entry);
        }
        Ok(())
    }

    /// Whether a key, or a certificate at this many seconds since 1970, is the host's.
    pub fn vouches_for(&self, (host, port): (&str, u16), shown: &[u8], now: u64) -> bool {
        let name = name_of(host, port);
        let has = |marker, key: &[u8]| {
            self.0.iter().any(|it| it.marker == marker && it.key == key && it.is_for(&name))
        };
        let Ok(Certificate { key, authority, names, valid }) = Certificate::read(shown) else {
            return has(Marker::None, shown) && !has(Marker::Revoked, shown);
        };
        let is_certified = has(Marker::Authority, authority)
            && valid.contains(&now)
            && names.iter().any(|name| name.eq_ignore_ascii_case(host.as_bytes()));
        (is_certified || has(Marker::None, &key))
            && !has(Marker::Revoked, &key)
            && !has(Marker::Revoked, authority)
    }

    /// The hosts that the files, or the certificate itself, spell out for a key.
    pub fn names_for(&self, shown: &[u8]) -> Vec<String> {
        let certified = Certificate::read(shown).map(|it| it.names).unwrap_or_default();
        let listed = self.0.iter().filter(|it| it.key == shown).flat_map(|it| it.hosts.split(','));
        let listed = listed.map(|name| host_and_port(name).0);
        certified
            .into_iter()
            .filter_map(|name| str::from_utf8(name).ok())
            .chain(listed)
            .map(Into::into)
            .collect()
    }

    /// The lines that are about a host, each naming it alone.
    pub fn lines_for(&self, host: &str, port: u16) -> impl Iterator<Item = String> {
        let name = name_of(host, port);
        let entries = Vec::from_iter(self.0.iter().filter(|it| it.is_for(&name)));
        entries.into_iter().map(move |it| it.line(&name))
    }

    /// The lines that name a wanted host and port, or whose names are hashed or patterns.
    pub fn lines_where(
        &self,
        is_wanted: impl Fn(&str, u16) -> bool,
    ) -> impl Iterator<Item = String> {
        let may_be_wanted = move |name: &str| {
            let (host, port) = host_and_port(name);
            name.contains(['|', '*', '?']) || is_wanted(host, port)
        };
        let wanted = self.0.iter().filter(move |it| it.hosts.split(',').any(&may_be_wanted));
        wanted.map(|it| it.line(&it.hosts))
    }
}

impl Entry {
    fn read(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().peekable();
        let marker = match words.next_if(|word| word.starts_with('@')) {
            None => Marker::None,
            Some("@cert-authority") => Marker::Authority,
            Some("@revoked") => Marker::Revoked,
            Some(_) => return None,
        };
        let (hosts, algorithm) = (words.next()?.to_owned(), words.next()?);
        let key = BASE64_STANDARD.decode(words.next()?).ok()?;
        (Fields(&key).string().ok()? == algorithm.as_bytes()).then_some(Self { marker, hosts, key })
    }

    fn line(&self, hosts: &str) -> String {
        let marker = match self.marker {
            Marker::None => "",
            Marker::Authority => "@cert-authority ",
            Marker::Revoked => "@revoked ",
        };
        format!("{marker}{hosts} {}\n", key_line(&self.key))
    }

    fn is_for(&self, name: &str) -> bool {
        if let Some((salt, hash)) = self.hosts.strip_prefix("|1|").and_then(|it| it.split_once('|'))
        {
            let salt = BASE64_STANDARD.decode(salt).unwrap_or_default();
            let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt);
            return BASE64_STANDARD.encode(hmac::sign(&key, name.as_bytes())) == hash;
        }
        let fits = |pattern: &str| matches(pattern.as_bytes(), name.as_bytes());
        let patterns = || self.hosts.split(',');
        patterns().any(fits) && !patterns().filter_map(|it| it.strip_prefix('!')).any(fits)
    }
}

fn name_of(host: &str, port: u16) -> String {
    let host = host.trim_matches(['[', ']']);
    if port == USUAL_PORT { host.into() } else { format!("[{host}]:{port}") }
}

fn host_and_port(name: &str) -> (&str, u16) {
    let parts = name.strip_prefix('[').and_then(|it| it.split_once("]:"));
    parts.map_or((name, USUAL_PORT), |(host, port)| (host, port.parse().unwrap_or_default()))
}

/// With `*` and `?`, in any letter case.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    // For each length, whether the pattern so far matches that much of the name.
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    for sign in pattern {
        if *sign == b'*' {
            (1..=name.len()).for_each(|end| reached[end] |= reached[end - 1]);
            continue;
        }
        for (at, byte) in name.iter().enumerate().rev() {
            reached[at + 1] = reached[at] && (*sign == b'?' || sign.eq_ignore_ascii_case(byte));
        }
        reached[0] = false;
    }
    reached[name.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ssh::wire::strings;

    #[test]
    fn key_counts_only_for_the_hosts_and_the_port_of_its_line() {
        let [key, revoked] = [1, 2].map(|byte| strings(&[b"ssh-ed25519", &[byte; 32]]));
        let (line, revoked_line, mut known) =
            (key_line(&key), key_line(&revoked), KnownHosts::default());
        let text = format!(
            "# a comment\r\n\r\n A.example,[b.example]:2222,*.c?.example,!no.c1.example\t{line} me\r\n\
             a.example {revoked_line}\n@revoked * {revoked_line}"
        );
        known.add(&text).unwrap();
        for (host, port, is_known) in [
            ("a.example", 22, true),
            ("a.example", 2222, false),
            ("b.example", 2222, true),
            ("b.example", 22, false),
            ("x.y.c1.example", 22, true),
            ("no.c1.example", 22, false),
        ] {
            assert_eq!(known.vouches_for((host, port), &key, 0), is_known, "{host}:{port}");
        }
        assert!(!known.vouches_for(("a.example", 22), &revoked, 0));
        assert!(
            known
                .add("old 1024 35 1\n@revoked a.example ssh-ed25519 AAAA")
                .unwrap_err()
                .to_string()
                .contains("line 2")
        );
    }
}
