//! A sentence's words, and which of them it forbids.

const NEGATIONS: &str = "no not never nothing none neither cannot without deny denied block blocked \
    forbidden prohibited banned disallowed off-limits hide hidden away avoid refuse refused reject forbid exception exceptions";
/// What follows one of these is the opposite of what came before.
const EXCEPTIONS: &str = "except excluding besides";
const APPROVALS: &str = "approval approves approved confirms confirmation sign-off";
const AGREEING: &str = "approve confirm confirmed okay ok sign signs signed agree agrees";
const PEOPLE: &str = "human person someone somebody operator reviewer admin engineer i we me us";
pub(in crate::compile) const MODALS: &str =
    "may can must should shall will cannot is are has have gets";

#[derive(Clone)]
pub(in crate::compile) struct Word {
    /// Without the punctuation around it.
    pub(in crate::compile) text: String,
    pub(in crate::compile) lower: String,
    /// The number of the backticks that it stands in.
    pub(in crate::compile) code: Option<usize>,
    /// The comma, colon or the like that follows it.
    pub(in crate::compile) pause: Option<char>,
    pub(in crate::compile) is_forbidden: bool,
}

impl Word {
    /// Whether it is one of these, which have blanks between them.
    pub(in crate::compile) fn is(&self, words: &str) -> bool {
        words.contains(&self.lower) && words.split(' ').any(|word| word == self.lower)
    }

    pub(in crate::compile) fn is_variable(&self) -> bool {
        let is_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        self.text.contains('_') && self.text.chars().all(is_part)
    }

    fn negates(&self) -> bool {
        self.code.is_none() && (self.is(NEGATIONS) || self.lower.ends_with("n't"))
    }
}

/// Questions about some words.
pub(in crate::compile) trait Words {
    /// Whether one of them is one of these.
    fn has(&self, words: &str) -> bool;
    /// Where these words follow each other, in any letter case.
    fn find(&self, phrase: &str) -> Option<usize>;
    /// Whether a name stands whole in one of them, in this letter case.
    fn names(&self, name: &str) -> bool;
}

impl Words for [Word] {
    fn has(&self, words: &str) -> bool {
        self.iter().any(|word| word.is(words))
    }

    fn find(&self, phrase: &str) -> Option<usize> {
        let wanted: Vec<_> = phrase.split_whitespace().map(str::to_lowercase).collect();
        let is_it = |words: &[Word]| words.iter().map(|word| &word.lower).eq(&wanted);
        self.windows(wanted.len().max(1)).position(is_it)
    }

    fn names(&self, name: &str) -> bool {
        let name = plain_path(name);
        self.iter().any(|word| {
            let mut parts = word.text.split([':', '#', '$', '=', '@']).chain([&*word.text]);
            !name.is_empty() && parts.any(|part| plain_path(part) == name)
        })
    }
}

/// Without what does not change a path's meaning.
pub(in crate::compile) fn plain_path(path: &str) -> &str {
    path.trim_start_matches("./").trim_end_matches('/')
}

pub(in crate::compile) fn split(text: &str) -> Vec<Word> {
    let text = text.replace('’', "'").replace(['‐', '‑'], "-").replace('\\', "").replace("](", " ");
    let (mut words, mut backticks) = (Vec::<Word>::new(), 0);
    for written in text.replace("off limits", "off-limits").split_whitespace() {
        let opens = written.trim_start_matches(['(', '*', '"']).starts_with('`');
        let code = (backticks % 2 == 1 || opens).then_some(backticks / 2);
        backticks += written.matches('`').count();
        let quoted = written
            .split('`')
            .nth(usize::from(opens))
            .filter(|it| code.is_some() && !it.is_empty());
        let text = quoted.map_or_else(|| trim(written), |it| it.trim_matches(['"', '\'']));
        let end = written.rsplit_once(text).filter(|_| !text.is_empty()).map_or(written, |it| it.1);
        let pause = end.chars().find(|c| ",;:.|—–".contains(*c));
        match (text.contains(char::is_alphanumeric) || code.is_some(), words.last_mut()) {
            (true, _) => {
                let (text, lower) = (text.into(), text.to_lowercase());
                words.push(Word { text, lower, code, pause, is_forbidden: false });
            }
            (false, last) => last.into_iter().for_each(|last| last.pause = Some(',')),
        }
    }
    mark_forbidden(&mut words);
    words
}

/// Stars are also Markdown's emphasis.
fn trim(written: &str) -> &str {
    let word = written.trim_start_matches(['(', '[', '"', '\'', '“', '‘', '`', '<']);
    let bare = word.trim_start_matches(['*', '_', '`']);
    let is_wildcard = bare.starts_with('.') && word[..word.len() - bare.len()].ends_with('*');
    let word = if is_wildcard { &word[word.len() - bare.len() - 1..] } else { bare };
    let bare = word.trim_end_matches(|c: char| ".,;:!?)]\"'”`>*_".contains(c));
    let stars = word[bare.len()..].chars().take(2).take_while(|c| *c == '*').count();
    let is_glob =
        bare.ends_with(['/', '-']) || stars == 1 && bare.contains('-') && !written.starts_with('*');
    let word = if is_glob { &word[..bare.len() + stars] } else { bare };
    word.trim_end_matches("'s")
}

/// Whether a person must agree first.
pub(in crate::compile) fn asks_a_person(words: &[Word]) -> bool {
    let asks = |[verb, next]: &[Word; 2]| {
        verb.is("ask asks asking") && next.is("me us a an first before for the someone")
    };
    // An agent can approve too, such as a pull request.
    let agrees = |at: &usize| {
        words[*at].is(AGREEING) && words[at.saturating_sub(5)..words.len().min(at + 5)].has(PEOPLE)
    };
    let first =
        words.iter().position(|word| word.is(APPROVALS)).or(words.array_windows().position(asks));
    let first = first.or((0..words.len()).find(agrees));
    first.is_some_and(|at| !words[at].is_forbidden)
}

/// Marks the words from a negation to the next exception, and the subject of `is blocked`.
fn mark_forbidden(words: &mut [Word]) {
    let (mut is_negated, mut clause, mut has_paused) = (false, 0, false);
    for index in 0..words.len() {
        let (before, [word, after @ ..]) = words.split_at_mut(index) else { return };
        let follows = |list| before.last().is_some_and(|it| it.is(list));
        let precedes = |list| after.first().is_some_and(|it| it.is(list));
        let is_bound = precedes("more longer larger faster higher greater exceed")
            && word.is("no not")
            || word.is("without") && follows("or")
            || word.is("away") && !precedes("from");
        let is_exception = word.is(EXCEPTIONS)
            || word.is("than from") && follows("other apart")
            || word.is("but") && follows("anything everything anywhere");
        let flips = word.code.is_none() && is_exception;
        if is_negated
            && word.is("without unless until")
            && (after.has(APPROVALS) || after.has("asking"))
        {
            // "Never without approval" permits, with approval.
            before[clause..].iter_mut().for_each(|it| it.is_forbidden = false);
            is_negated = false;
        } else if word.negates() && !is_bound {
            let is_passive =
                follows("is are be stay stays") || after.iter().take(2).any(|it| it.is("be"));
            if is_passive && !is_negated {
                // In "A, which is blocked", the subject stands before the comma.
                let is_relative = before.get(clause).is_some_and(|it| it.is("which"));
                let subject = before[..clause.saturating_sub(1)]
                    .iter()
                    .rposition(|it| it.pause.is_some())
                    .map_or(0, |at| at + 1);
                before[if is_relative { subject } else { clause }..]
                    .iter_mut()
                    .for_each(|it| it.is_forbidden = true);
            }
            (is_negated, has_paused) = (true, false);
        } else if flips {
            (is_negated, clause) = (!is_negated, index);
        } else if word.is("but only unless so") || has_paused && word.is("may can") {
            (is_negated, clause) = (false, index);
        }
        word.is_forbidden = is_negated;
        match word.pause {
            Some(';') => (is_negated, clause) = (false, index + 1),
            Some(',') if !is_negated => clause = index + 1,
            _ => {}
        }
        has_paused |= word.pause == Some(',') || word.is("and");
    }
}
