//! What the English says in so many words. No model has a say in this.

mod amounts;
mod places;
#[cfg(test)]
mod tests;
mod verbs;
mod words;

pub(super) use self::amounts::Amount;
pub(super) use self::places::{Object, Place, Url};
pub(super) use self::verbs::{ALL_METHODS, Verbs};
use self::words::MODALS;
pub(super) use self::words::{Word, Words, asks_a_person, plain_path};
use super::English;

/// A sentence that has one of these, and no host, is about the last host that was named.
const REFERENCES: &str = "there them those these that same its";
/// After a prohibition, a part made only of these adds nothing to it.
const AFTERTHOUGHTS: &str = "though however please anything everything beneath below under that \
    path it which is are blocked forbidden denied hidden";
/// These parts of a task's name say nothing of which task it is.
const COMMON_NAMES: [&str; 4] = ["agent", "bot", "task", "the"];
const EVERY_TASK: &str = "both all every each neither either no none nobody everyone";

/// One sentence, with what it takes from those before it.
pub(super) struct Reading {
    pub(super) number: usize,
    pub(super) words: Vec<Word>,
    pub(super) permitted: Vec<Word>,
    /// What it permits something at.
    pub(super) places: Vec<Place>,
    /// The places that were last named, here or before.
    pub(super) last_places: Vec<Place>,
    /// Each thing that it forbids.
    pub(super) prohibitions: Vec<Prohibition>,
    pub(super) amounts: Vec<Amount>,
    /// The tasks that it is about. Empty for all.
    tasks: Vec<String>,
}

pub(super) struct Prohibition {
    pub(super) words: Vec<Word>,
    pub(super) verbs: Verbs,
    pub(super) objects: Vec<Object>,
}

/// `tasks` are the names that the sentences may be about.
pub(super) fn read(english: &English, tasks: &[&str]) -> Vec<Reading> {
    let mut readings: Vec<Reading> = Vec::new();
    for (number, sentence) in english.iter() {
        let words = words::split(&english.with_lead_in(sentence));
        let permitted: Vec<_> = words.iter().filter(|word| !word.is_forbidden).cloned().collect();
        let before = readings.last();
        let earlier = before.filter(|_| !sentence.is_heading).map_or(&[][..], |it| &it.last_places);
        let own = places::of(&permitted, &sentence.confirmed_hosts);
        let is_host = |it: &&Place| matches!(it.object, Object::Url(_) | Object::Service(_));
        let named: Vec<_> = own.iter().filter(is_host).cloned().collect();
        let last_places = if named.is_empty() { earlier.to_vec() } else { named };
        let places = with_references_resolved(own, &permitted, earlier);
        let prohibitions = prohibitions(&words, &places, &last_places);
        let inherited = before.map(|it| it.tasks.clone()).unwrap_or_default();
        let tasks = tasks_named(&words, tasks, sentence.is_heading).unwrap_or(inherited);
        let amounts = amounts::of(&words);
        readings.push(Reading {
            number,
            words,
            permitted,
            places,
            last_places,
            prohibitions,
            amounts,
            tasks,
        });
    }
    readings
}

impl Reading {
    pub(super) fn is_about(&self, task: &str) -> bool {
        self.tasks.is_empty() || self.tasks.iter().any(|name| name == task)
    }

    /// Whether it names a place only to say where a key goes.
    pub(super) fn is_only_for_a_key(&self, place: &Place) -> bool {
        let Some(key) = self.permitted.iter().position(Word::is_variable) else { return false };
        let is_of_keys = |verb: &&str| ["send", "use", "load", "add", "put"].contains(verb);
        let looks_back = self.words.has("those these that") && !self.words.has("may can");
        place.verbs.0.is_empty()
            || looks_back
            || key < place.at && place.verbs.0.iter().all(is_of_keys)
    }

    /// Whether it speaks of something that was named before.
    pub(super) fn refers_back(&self) -> bool {
        self.words.has(REFERENCES)
    }
}

fn with_references_resolved(own: Vec<Place>, words: &[Word], earlier: &[Place]) -> Vec<Place> {
    let earlier = || earlier.iter().filter_map(Place::url);
    if own.is_empty() && (words.has(REFERENCES) || words.get(1..).is_some_and(|it| it.has("it"))) {
        let verbs = Verbs::of(words);
        let place = |url: &Url| Place {
            object: Object::Url(url.clone()),
            verbs: verbs.clone(),
            at: 0,
            verb_at: 0,
        };
        return earlier()
            .filter(|_| !verbs.0.is_empty() && !verbs.are_general())
            .map(place)
            .collect();
    }
    let resolve = |place: Place| {
        let objects = on_hosts(place.object.clone(), earlier());
        objects.into_iter().map(move |object| Place { object, ..place.clone() })
    };
    own.into_iter().flat_map(resolve).collect()
}

/// A path with no host to belong to is a file's.
fn on_hosts<'a>(object: Object, hosts: impl Iterator<Item = &'a Url>) -> Vec<Object> {
    let Object::UrlPath(path) = object else { return vec![object] };
    let urls: Vec<_> =
        hosts.map(|url| Object::Url(Url { path: path.clone(), ..url.clone() })).collect();
    if urls.is_empty() { vec![Object::File(path)] } else { urls }
}

/// Cuts what is forbidden at each comma and "or". In "never edit or delete A or B", the parts share
/// their verbs and objects.
fn prohibitions(words: &[Word], own: &[Place], last_places: &[Place]) -> Vec<Prohibition> {
    let mut all = Vec::new();
    let hosts = || last_places.iter().filter_map(Place::url);
    for run in words.split(|word| !word.is_forbidden).filter(|run| !run.is_empty()) {
        let parts = run
            .split_inclusive(|word| word.pause == Some(','))
            .flat_map(|part| part.split(|word| word.is("and or nor")));
        let (mut waiting, mut last_verbs) = (Vec::<Word>::new(), Verbs::default());
        let mut parts = parts.filter(|part| !part.is_empty()).peekable();
        while let Some(part) = parts.next() {
            let ends_in_verb = verbs::verb_at(part, part.len() - 1, false).is_some();
            let is_filler = part.iter().all(|word| {
                word.is("it they ever never not") || word.is(MODALS) || word.lower.ends_with("n't")
            });
            let is_filler =
                is_filler || !all.is_empty() && part.iter().all(|word| word.is(AFTERTHOUGHTS));
            waiting.extend(part.iter().cloned());
            waiting.last_mut().into_iter().for_each(|last| last.pause = Some(','));
            if (ends_in_verb || is_filler) && parts.peek().is_some() {
                continue;
            }
            let words = std::mem::take(&mut waiting);
            let mut objects: Vec<_> = places::of(&words, &[])
                .into_iter()
                .flat_map(|it| on_hosts(it.object, hosts()))
                .collect();
            // As in "read A, but not change it", or just "not change".
            if objects.is_empty()
                && (ends_in_verb && !words[0].is("which")
                    || words.last().is_some_and(|it| it.is("it them")))
            {
                objects.extend(own.last().map(|place| place.object.clone()));
            }
            if objects.is_empty() && words.has("there them") {
                objects.extend(hosts().cloned().map(Object::Url));
            }
            let verbs = Verbs::of(&words);
            if !verbs.0.is_empty() || objects.is_empty() && words.len() > 2 {
                last_verbs = verbs;
            }
            all.extend((!is_filler).then(|| Prohibition {
                words,
                verbs: last_verbs.clone(),
                objects,
            }));
        }
    }
    all
}

/// The tasks that are a sentence's subject. `None` if it goes on about those of the last one.
fn tasks_named(words: &[Word], tasks: &[&str], is_heading: bool) -> Option<Vec<String>> {
    let named_in = |words: &[Word]| {
        let has = |part: &str| {
            words.iter().any(|word| {
                word.lower
                    .split('-')
                    .any(|it| it.trim_end_matches('s') == part.trim_end_matches('s'))
            })
        };
        let is_named = |name: &&&str| {
            let name = name.to_lowercase();
            let mut parts =
                name.split(['-', '_', '.']).filter(|it| !COMMON_NAMES.contains(it)).peekable();
            parts.peek().is_some() && parts.all(has)
        };
        Vec::from_iter(tasks.iter().filter(is_named).map(ToString::to_string))
    };
    let subject = &words[..words.iter().position(|word| word.is(MODALS)).unwrap_or(words.len())];
    let named = named_in(subject);
    let by = words.iter().position(|word| word.is("by")).map(|at| named_in(&words[at..]));
    match (named.is_empty(), by.filter(|named| !named.is_empty())) {
        (false, _) => Some(named),
        (true, Some(named)) => Some(named),
        (true, None) => (is_heading
            || subject.first().is_some_and(|it| it.is(EVERY_TASK))
                && subject
                    .has("agent agents bot bots task tasks both neither nobody everyone them"))
        .then(Vec::new),
    }
}
