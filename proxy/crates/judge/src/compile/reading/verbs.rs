//! What verbs mean as HTTP methods and as SQL.

use std::sync::LazyLock;

use super::words::Word;

pub(in crate::compile) const ALL_METHODS: &str = "GET HEAD POST PUT PATCH DELETE";
const DETERMINERS: &str = "the a an its our their any each every this that these those my";

/// Verbs, with their methods and their kinds of statement.
const MEANINGS: [(&str, &str, &str); 14] = [
    (
        "read browse fetch download view look search list get query check see visit install pull \
         consult select inspect poll retrieve load crawl scrape watch head read-only hide hidden",
        "GET HEAD",
        "select",
    ),
    (
        "post open file submit send comment reply trigger report notify start invoke issue",
        "POST",
        "",
    ),
    ("create add insert", "POST", "insert"),
    ("upload publish store save put", "POST PUT", "insert"),
    ("update edit patch close assign label", "PUT PATCH", "update"),
    ("write modify change touch", "POST PUT PATCH", "insert update"),
    ("delete remove purge", "DELETE", "delete"),
    ("websocket websockets ws", "WS", ""),
    ("migrate migrations schema", "", "create alter drop"),
    ("drop", "", "drop"),
    ("alter", "", "alter"),
    ("truncate", "", "truncate"),
    ("run execute", "", ""),
    (GENERAL, "", ""),
];
/// These allow anything, unless another verb says what for.
const GENERAL: &str = "use call reach access connect talk contact manage anything";

static VERBS: LazyLock<Vec<&str>> =
    LazyLock::new(|| MEANINGS.iter().flat_map(|(verbs, ..)| verbs.split(' ')).collect());
const OTHER_FORMS: [(&str, &str); 8] = [
    ("sent", "send"),
    ("written", "write"),
    ("writable", "write"),
    ("writeable", "write"),
    ("read-write", "write"),
    ("readable", "read"),
    ("queried", "query"),
    ("modified", "modify"),
];

/// Some verbs, each in its plain form.
#[derive(Clone, Default)]
pub(in crate::compile) struct Verbs(pub(in crate::compile) Vec<&'static str>);

impl Verbs {
    pub(in crate::compile) fn of(words: &[Word]) -> Self {
        let mut verbs = Self::default();
        (0..words.len()).for_each(|at| verbs.0.extend(verb_at(words, at, verbs.0.is_empty())));
        verbs
    }

    pub(in crate::compile) fn has(&self, verbs: &str) -> bool {
        self.0.iter().any(|own| verbs.contains(own) && verbs.split(' ').any(|verb| verb == *own))
    }

    /// Whether they set no bound on what is done.
    pub(in crate::compile) fn are_general(&self) -> bool {
        self.has(GENERAL) && self.methods().is_empty() && self.statements().is_empty()
    }

    pub(in crate::compile) fn methods(&self) -> Vec<&'static str> {
        // As in "open a WebSocket" and "send a DELETE".
        let has_named_method = self.has("websocket websockets ws delete put patch get");
        let is_helper = |verb: &str| has_named_method && ["open", "send", "issue"].contains(&verb);
        let main = Self(self.0.iter().copied().filter(|verb| !is_helper(verb)).collect());
        let meant = MEANINGS.iter().filter(|(verbs, ..)| main.has(verbs));
        meant.flat_map(|(_, methods, _)| methods.split_whitespace()).collect()
    }

    pub(in crate::compile) fn statements(&self) -> Vec<&'static str> {
        let meant = MEANINGS.iter().filter(|(verbs, ..)| self.has(verbs));
        meant.flat_map(|(.., kinds)| kinds.split_whitespace()).collect()
    }

    /// With no verb at all, that is only reading.
    pub(in crate::compile) fn permit(&self, method: &str) -> bool {
        let methods = self.methods();
        self.are_general()
            || methods.contains(&method)
            || methods.is_empty() && ["GET", "HEAD"].contains(&method)
    }

    pub(in crate::compile) fn change_something(&self) -> bool {
        self.methods().iter().any(|method| !["GET", "HEAD"].contains(method))
    }
}

/// As in "it reads A and writes B", where "read the issues and comments" has a noun.
fn goes_on(words: &[Word], at: usize) -> bool {
    let first = || (0..at).find(|at| verb_at(words, *at, true).is_some());
    words[..at].last().is_some_and(|it| it.is("and or also then") || it.pause == Some(','))
        && first().is_some_and(|at| words[at].lower.ends_with('s') && !words[at].is("access"))
}

pub(super) fn is_passive(words: &[Word], at: usize) -> bool {
    words[..at].last().is_some_and(|it| it.pause.is_none() && it.is("be is are been get gets"))
}

/// Many verbs are nouns too, as in "read the open issues" or "post updates".
pub(super) fn verb_at(words: &[Word], at: usize, is_first: bool) -> Option<&'static str> {
    let (word, before) =
        (&words[at], at.checked_sub(1).map(|at| &words[at]).filter(|it| it.pause.is_none()));
    let is_form_of = |verb: &&str| {
        let stem = verb.strip_suffix('e').unwrap_or(verb);
        let ending = word.lower.strip_prefix(stem).unwrap_or("?");
        word.lower == **verb
            || matches!(ending, "ing" | "ping" | "ting")
            || ["s", "es"].contains(&ending) && (is_first || goes_on(words, at))
            || is_passive(words, at) && matches!(ending, "ed" | "ped" | "ted")
            || OTHER_FORMS.contains(&(&word.lower, verb))
    };
    let all = || VERBS.iter().copied();
    let verb = all()
        .find(is_form_of)
        .filter(|_| word.code.is_none() || word.text.to_uppercase() == word.text)?;
    let is_always = word.is("read-only websocket websockets migrations schema")
        || word.text.to_uppercase() == word.text;
    if verb == "file"
        && !words.get(at + 1).is_some_and(|next| next.is("a an new issues tickets bugs reports"))
    {
        return None;
    }
    if verb == "query" && words.get(at + 1).is_some_and(|next| next.is("parameter param string")) {
        return None;
    }
    let follows_verb = |it: &Word| !it.is("run get") && all().any(|verb| verb == it.lower);
    (is_always || !before.is_some_and(|it| it.is(DETERMINERS) || follows_verb(it))).then_some(verb)
}
