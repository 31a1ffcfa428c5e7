//! One entry of a tool's `commands`.

use std::cmp::Reverse;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Component, Path};

use super::{ArgumentChecks, Place};
use crate::{Origin, printable};

const MAX_SHOWN_CHARS: usize = 120;

/// A program, its first arguments, and what may follow. It prints as a usage line.
#[derive(Debug)]
pub struct Command {
    pub(crate) origin: Origin,
    /// There is at least one.
    pub(crate) words: Vec<String>,
    pub(crate) rest: Rest,
}

#[derive(Debug)]
pub(crate) enum Rest {
    Nothing,
    Anything,
    Checked(Box<ArgumentChecks>),
}

/// Why a command line is not this command.
pub(super) struct Miss {
    /// How many words agree, then how alike the next ones are.
    pub(super) closeness: (usize, Reverse<usize>),
    pub(super) what: String,
}

impl Command {
    /// The program, as the policy wrote it.
    pub fn program(&self) -> &str {
        &self.words[0]
    }

    pub(super) fn check(&self, argv: &[OsString], place: Place<'_>) -> Result<(), Miss> {
        let miss = |agreed, unlike, what| Miss { closeness: (agreed, Reverse(unlike)), what };
        for (index, wanted) in self.words.iter().enumerate() {
            let Some(given) = argv.get(index) else {
                return Err(miss(index, 0, "the command without more arguments".into()));
            };
            let is_it = if index == 0 {
                is_program(given, wanted, place)
            } else {
                given == wanted.as_str()
            };
            if !is_it {
                let kind = if index == 0 { "program" } else { "argument" };
                let given = excerpt(given);
                let unlike = strsim::osa_distance(&given, &excerpt(wanted.as_ref())) + 1;
                return Err(miss(index, unlike, format!("the {kind} `{given}`")));
            }
        }
        let further = &argv[self.words.len()..];
        match (&self.rest, further.first()) {
            (Rest::Anything, _) | (Rest::Nothing, None) => Ok(()),
            (Rest::Nothing, Some(extra)) => Err(the_argument(extra)),
            (Rest::Checked(checks), _) => checks.check(further, place),
        }
        .map_err(|what| miss(self.words.len(), 0, what))
    }

    /// Whether this surely admits all that `other` does.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        match (&self.rest, &other.rest) {
            (Rest::Anything, _) => other.words.starts_with(&self.words),
            (Rest::Checked(own), Rest::Checked(theirs)) => {
                self.words == other.words && own.covers(theirs)
            }
            (Rest::Checked(own), Rest::Nothing) => {
                other.words.strip_prefix(&self.words[..]).is_some_and(|rest| own.admits_words(rest))
            }
            (Rest::Nothing, Rest::Nothing) => self.words == other.words,
            (_, Rest::Anything) | (Rest::Nothing, Rest::Checked(_)) => false,
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.words))?;
        match &self.rest {
            Rest::Nothing => Ok(()),
            Rest::Anything => f.write_str(" ..."),
            Rest::Checked(checks) => write!(f, " <{}>", printable(&checks.to_string())),
        }
    }
}

/// The words as one line that is safe to show, with quotes where a word holds a blank.
pub(crate) fn quoted(words: &[String]) -> String {
    let quote = |word: &String| {
        let needs_quotes = word.is_empty() || word.contains([' ', '\'', '"']);
        if needs_quotes { format!("{word:?}") } else { word.clone() }
    };
    printable(&words.iter().map(quote).collect::<Vec<_>>().join(" ")).into()
}

pub(super) fn the_argument(word: &OsStr) -> String {
    format!("the argument `{}`", excerpt(word))
}

fn is_program(given: &OsStr, program: &str, place: Place<'_>) -> bool {
    let are_paths = given.as_encoded_bytes().contains(&b'/') && program.contains('/');
    let (given, program) = (Path::new(given), Path::new(program));
    let is_spelled_alike = || {
        let is_step = |part: &Component<'_>| *part != Component::CurDir;
        given.components().filter(is_step).eq(program.components().filter(is_step))
    };
    let is_same_file = || {
        let real = [place.start.join(given), place.working_folder.join(program)];
        matches!(real.map(|path| path.canonicalize()), [Ok(one), Ok(other)] if one == other)
    };
    // From another folder, the same spelling is another file.
    let is_at_top = place.start == place.working_folder;
    let is_same_path = || is_at_top && is_spelled_alike() || is_same_file();
    given.file_name() == program.file_name()
        && (given.is_absolute()
            || if are_paths { is_same_path() } else { given.as_os_str() == program })
}

pub(super) fn excerpt(word: &OsStr) -> String {
    let text = word.to_string_lossy();
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(&text).into(),
    }
}
