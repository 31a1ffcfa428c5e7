//! What takes a parameter's place while a policy is validated, shown or compared.
//!
//! A stand-in is made of letters and digits, so it is valid wherever a value is. Its start is random
//! for each process, so no policy can spell one.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::rule::glob::{self, Case};

static START: LazyLock<String> = LazyLock::new(|| {
    let bytes = RandomState::new().hash_one("stand-in").to_le_bytes();
    bytes.iter().map(|byte| char::from(b'a' + byte % 26)).collect()
});
const END: &str = "q0q";
const UNDERSCORE: &str = "q1q";

/// The stand-in for a parameter, of one segment or of two.
pub(super) fn of(name: &str, has_two_segments: bool) -> String {
    let first = format!("{}{}{END}", *START, name.replace('_', UNDERSCORE));
    if has_two_segments { format!("{first}/{}{END}", *START) } else { first }
}

/// Whether the text holds a stand-in.
pub(crate) fn is_in(text: &str) -> bool {
    text.contains(&*START)
}

/// The name of the first parameter that the text holds a stand-in for.
pub(crate) fn first_name(text: &str) -> Option<String> {
    Some(text.split_once(&*START)?.1.split_once(END)?.0.replace(UNDERSCORE, "_"))
}

/// Whether a segment stands for all of a value after its first `/`.
pub(crate) fn is_later_segment(segment: &[u8]) -> bool {
    segment.strip_prefix(START.as_bytes()).is_some_and(|rest| rest.starts_with(END.as_bytes()))
}

/// What follows the last stand-in.
pub(crate) fn fixed_end(text: &str) -> &str {
    text.rsplit_once(END).map_or(text, |(_, end)| end)
}

/// Whether the part of a host that follows its last parameter leaves no value the choice of a domain.
pub(crate) fn names_a_domain(fixed_end: &str) -> bool {
    fixed_end.matches('.').count() >= 2
}

/// Text about a task with `params`, with `${name}` wherever a value will stand.
pub fn with_param_names(text: &str) -> Cow<'_, str> {
    replaced(text, |name| format!("${{{}}}", name.replace(UNDERSCORE, "_")))
}

/// Whether some values could turn `pattern` into `text`.
pub fn values_may_give(pattern: &str, text: &str) -> bool {
    glob::matches(replaced(pattern, |_| "*".into()).as_bytes(), text.as_bytes(), Case::Ignored)
}

/// The path itself or, if it holds a stand-in, all that exists and may be its first part with one.
pub(crate) fn paths_for(path: PathBuf) -> Vec<PathBuf> {
    let is_open = |part: &&Path| is_in(&part.to_string_lossy());
    let Some(open) = path.ancestors().take_while(is_open).last() else { return vec![path] };
    let pattern = open.file_name().unwrap_or_default().to_string_lossy();
    let folder = open.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let fitting = entries.filter(|it| values_may_give(&pattern, &it.file_name().to_string_lossy()));
    fitting.map(|entry| entry.path()).collect()
}

fn replaced(text: &str, by: impl Fn(&str) -> String) -> Cow<'_, str> {
    if !is_in(text) {
        return text.into();
    }
    let second = format!("{}{END}", *START);
    let text = text.replace(&format!("/{second}"), "").replace(&format!("%2F{second}"), "");
    let mut pieces = text.split(&*START);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once(END).unwrap_or(("", piece));
        result.extend([&*by(name), rest]);
    }
    result.into()
}
