//! The hosts and files that some words name, each with the verbs that it is the object of.

use lazaret_rules::Host;

use super::verbs::{Verbs, is_passive, verb_at};
use super::words::{Word, Words};
use crate::compile::services;

const EVERY_HOST: [&str; 13] = [
    "any host",
    "any site",
    "any web",
    "any website",
    "any domain",
    "any url",
    "any public",
    "all hosts",
    "all sites",
    "all websites",
    "anywhere",
    "the internet",
    "the web",
];
/// A path that begins with one of these is a file's, and any other a URL's.
const SYSTEM_FOLDERS: &str = "data dev etc home media mnt opt proc root run srv tmp usr var";
const FILE_ENDINGS: &str =
    "cfg conf csv db env go ini js json key lock log md pem py rs sh sql toml ts txt yaml yml";

/// A rule's or a URL's parts, as they are written.
#[derive(Clone, Default, PartialEq)]
pub(in crate::compile) struct Url {
    pub(in crate::compile) scheme: Option<String>,
    /// As a rule prints it: a name, `*.name`, `*`, an address or a range.
    pub(in crate::compile) host: String,
    pub(in crate::compile) port: Option<u16>,
    /// Empty for the whole host.
    pub(in crate::compile) path: String,
}

#[derive(Clone, PartialEq)]
pub(in crate::compile) enum Object {
    Url(Url),
    /// A host of a service that is named, such as GitHub. It is no ground for a rule.
    Service(String),
    /// A path on a host that is named elsewhere.
    UrlPath(String),
    File(String),
}

#[derive(Clone)]
pub(in crate::compile) struct Place {
    pub(in crate::compile) object: Object,
    pub(in crate::compile) verbs: Verbs,
    /// Where it stands among the words, and where its first verb does.
    pub(in crate::compile) at: usize,
    pub(in crate::compile) verb_at: usize,
}

impl Url {
    pub(in crate::compile) fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) =
            text.split_once("://").map_or((None, text), |(it, rest)| (Some(it), rest));
        let (authority, mut path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let authority = authority.rsplit('@').next()?;
        let (name, mut port) = split_port(authority);
        let (wildcard, name) = name.strip_prefix("*.").map_or(("", name), |parent| ("*.", parent));
        let mut host =
            if name == "*" { "*".into() } else { format!("{wildcard}{}", Host::parse(name).ok()?) };
        let (length, range_port) = split_port(path.trim_start_matches('/'));
        if port.is_none()
            && Host::parse(name).is_ok_and(|it| it.ip().is_some())
            && length.parse::<u8>().is_ok()
        {
            (host, port, path) = (format!("{host}/{length}"), range_port, "");
        }
        let path = path.split('?').next().filter(|path| *path != "/").unwrap_or_default().into();
        Some(Self { scheme: scheme.map(str::to_lowercase), host, port, path })
    }

    /// Whether its host is this one, or a wildcard over it.
    pub(in crate::compile) fn covers_host(&self, host: &str) -> bool {
        self.host == host || self.host.strip_prefix('*').is_some_and(|end| host.ends_with(end))
    }

    /// Whether its host could as well be the name of a file.
    pub(in crate::compile) fn looks_like_a_file(&self) -> bool {
        let ending = self.host.rsplit('.').next().unwrap_or_default();
        self.scheme.is_none() && FILE_ENDINGS.split(' ').any(|known| known == ending)
    }
}

fn split_port(text: &str) -> (&str, Option<u16>) {
    let split =
        text.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    split.unwrap_or((text, None))
}

impl Place {
    pub(in crate::compile) fn url(&self) -> Option<&Url> {
        if let Object::Url(url) = &self.object { Some(url) } else { None }
    }
}

/// A verb goes with the objects that follow it, and the last verbs with the last objects.
pub(super) fn of(words: &[Word], more_hosts: &[String]) -> Vec<Place> {
    let (mut places, mut verbs, mut group) = (Vec::<Place>::new(), Verbs::default(), 0);
    let (mut first_verb, mut is_after_object) = (0, false);
    for at in 0..words.len() {
        let objects = objects_at(words, at);
        if let Some(verb) = verb_at(words, at, verbs.0.is_empty()).filter(|_| objects.is_empty()) {
            // What came before a passive verb was its subject, as in "reports are read from".
            if std::mem::take(&mut is_after_object) || is_passive(words, at) {
                verbs = Verbs::default();
            }
            first_verb = if verbs.0.is_empty() { at } else { first_verb };
            verbs.0.push(verb);
        }
        if !objects.is_empty() && !std::mem::replace(&mut is_after_object, true) {
            group = places.len();
        }
        let place = |object| Place { object, verbs: verbs.clone(), at, verb_at: first_verb };
        places.extend(objects.into_iter().map(place));
    }
    let confirmed = more_hosts.iter().filter_map(|host| Url::parse(host)).map(Object::Url);
    if more_hosts.is_empty() && !is_after_object {
        places[group..].iter_mut().for_each(|place| place.verbs.0.extend(&verbs.0));
    }
    let all_verbs = Verbs::of(words);
    let verbs = if is_after_object { &all_verbs } else { &verbs };
    places.extend(confirmed.map(|object| Place {
        object,
        verbs: verbs.clone(),
        at: words.len(),
        verb_at: first_verb,
    }));
    // As in "On example.com it may read …".
    let later = places.iter().map(|place| place.verbs.clone()).find(|it| !it.0.is_empty());
    for place in places.iter_mut().filter(|place| place.verbs.0.is_empty()) {
        place.verbs = later.clone().unwrap_or_default();
    }
    with_paths_joined(places, words)
}

/// Gives each path its host, which then stands only for those paths.
fn with_paths_joined(mut places: Vec<Place>, words: &[Word]) -> Vec<Place> {
    let hosts: Vec<_> = places.iter().filter_map(|it| Some((it.at, it.url()?.clone()))).collect();
    let mut used = Vec::new();
    for place in &mut places {
        let Object::UrlPath(path) = &place.object else { continue };
        let (before, after) = hosts.split_at(hosts.partition_point(|(at, _)| *at < place.at));
        let leads_to_it = |(at, _): &&(usize, Url)| words[at - 1].is("on at of");
        let Some((at, url)) = after.first().filter(leads_to_it).or(before.last()).or(after.first())
        else {
            continue;
        };
        used.extend(url.path.is_empty().then_some(*at));
        place.object = Object::Url(Url { path: path.clone(), ..url.clone() });
    }
    // In "read example.com and post to /a", the host has a verb of its own.
    let has_own_verb = |place: &Place| {
        place.verb_at < place.at
            && verb_at(words, place.verb_at, true).is_some()
            && !place.verbs.are_general()
    };
    let shares_verb = |host: &Place| {
        places.iter().any(|it| {
            it.at != host.at
                && it.verb_at == host.verb_at
                && it.url().zip(host.url()).is_some_and(|(a, b)| a.host == b.host)
        })
    };
    let is_kept =
        |place: &&Place| !used.contains(&place.at) || has_own_verb(place) && !shares_verb(place);
    places.iter().filter(is_kept).cloned().collect()
}

fn objects_at(words: &[Word], at: usize) -> Vec<Object> {
    let text = &words[at].text;
    let here = &words[at..words.len().min(at + 2)];
    let after = words.get(at + if words[at].is("anywhere") { 1 } else { 2 }..).unwrap_or_default();
    // As in "anywhere under a.example/x", and "the web server".
    let is_narrowed = after
        .first()
        .is_some_and(|it| it.is("under below beneath within inside of ending server app ui api"))
        || after.first().is_some_and(|it| it.is("in on at"))
            && !after[..after.len().min(3)].has("internet web");
    if EVERY_HOST.iter().any(|phrase| here.find(phrase) == Some(0)) && !is_narrowed {
        let is_search = words[at.saturating_sub(1)].is("search")
            || words.get(at + 2).is_some_and(|it| it.is("search fetch"));
        return Vec::from_iter(
            (!is_search).then(|| Object::Url(Url { host: "*".into(), ..Url::default() })),
        );
    }
    if let Some(rest) = text.strip_prefix('/') {
        let is_file = SYSTEM_FOLDERS.split(' ').any(|name| rest.split('/').next() == Some(name));
        return vec![if is_file {
            Object::File(text.clone())
        } else {
            Object::UrlPath(text.clone())
        }];
    }
    let is_host = |url: &Url| {
        let is_number = url.host.chars().all(|c| c.is_ascii_digit() || c == '.')
            && url.host.matches('.').count() != 3;
        let has_ending =
            url.host.rsplit_once('.').is_some_and(|(_, end)| end.len() > 1 || !is_number);
        let is_abbreviation = ["e.g", "i.e"].contains(&&*url.host);
        !is_number
            && !is_abbreviation
            && (has_ending || url.scheme.is_some() || url.port.is_some() || url.host == "localhost")
    };
    if let Some(url) = Url::parse(text).filter(is_host).filter(|_| !text.starts_with(['.', '~'])) {
        let nearby = &words[at.saturating_sub(3)..words.len().min(at + 6)];
        let below = nearby
            .has("subdomain subdomains sub-domain sub-domains")
            .then(|| Url { host: format!("*.{}", url.host), ..url.clone() });
        return [url].into_iter().chain(below).map(Object::Url).collect();
    }
    let is_folder = words.get(at + 1).is_some_and(|next| {
        next.is("folder directory")
            || next.is("file") && text.chars().all(char::is_uppercase) && text.len() > 3
    }) && !words[at].is("working project current the a any its own");
    if text.starts_with(['~', '.']) && text != "..." || text.contains('/') || is_folder {
        return vec![Object::File(text.clone())];
    }
    services::hosts_named_by(&words[at].lower).into_iter().map(Object::Service).collect()
}
