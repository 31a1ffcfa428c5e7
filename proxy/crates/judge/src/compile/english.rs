//! A policy in English, as numbered sentences.

use lazaret_rules::{NotText, decode_text, printable};
use serde_json::{Value, json};

const MAX_SENTENCES: usize = 500;
const MAX_WORDS: usize = 300;
const ABBREVIATIONS: [&str; 5] = ["e.g.", "i.e.", "vs.", "cf.", "incl."];
/// A line that ends with one of these was wrapped, whatever begins the next.
const CONNECTIVES: [&str; 22] = [
    "a", "an", "and", "at", "but", "by", "call", "except", "for", "from", "in", "its", "may",
    "never", "not", "of", "on", "or", "the", "to", "use", "with",
];

/// Markdown or plain text.
#[derive(Clone)]
pub struct English {
    name: String,
    sentences: Vec<Sentence>,
}

/// A sentence, a heading, a list item or a table's row.
#[derive(Clone)]
pub(super) struct Sentence {
    pub(super) line: usize,
    pub(super) text: String,
    pub(super) is_heading: bool,
    /// For an item of a list, the index of the sentence that ends in a colon before it.
    lead_in: Option<usize>,
    /// Where it names a service, the hosts that the user has said that it means.
    pub(super) confirmed_hosts: Vec<String>,
}

/// Why a file cannot be compiled.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    /// It is in another encoding.
    #[error("{0}; save the file as UTF-8")]
    Encoding(#[from] NotText),
    /// It is something else, such as a word processor's file.
    #[error("it is not plain text or Markdown")]
    Binary,
    /// It says nothing.
    #[error("it has no sentences")]
    Empty,
    /// It says too much.
    #[error("it has more than {} KiB or {MAX_SENTENCES} sentences, or a sentence of \
        over {MAX_WORDS} words", English::MAX_SIZE >> 10)]
    TooLong,
}

impl English {
    /// The most bytes that a file may have.
    pub const MAX_SIZE: usize = 128 << 10;

    /// Reads a file's content. Citations call it `name`.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Unreadable> {
        if bytes.len() > Self::MAX_SIZE {
            return Err(Unreadable::TooLong);
        }
        if [&b"PK\x03\x04"[..], b"%PDF", b"{\\rtf"].iter().any(|magic| bytes.starts_with(magic)) {
            return Err(Unreadable::Binary);
        }
        let text = decode_text(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
        if text.contains('\0') {
            return Err(Unreadable::Binary);
        }
        let sentences = split(&text);
        match sentences.len() {
            _ if sentences.iter().any(|it| it.text.split([' ', '/', '-']).count() > MAX_WORDS) => {
                Err(Unreadable::TooLong)
            }
            0 => Err(Unreadable::Empty),
            1..=MAX_SENTENCES => Ok(Self { name: printable(name).into(), sentences }),
            _ => Err(Unreadable::TooLong),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Numbers begin at 1.
    pub(super) fn get(&self, number: usize) -> Option<&Sentence> {
        self.sentences.get(number.checked_sub(1)?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &Sentence)> {
        (1..).zip(&self.sentences)
    }

    /// These sentences as one text, a line each.
    pub(super) fn join(&self, numbers: impl IntoIterator<Item = usize>) -> String {
        let texts = numbers.into_iter().filter_map(|number| Some(self.get(number)?.text.as_str()));
        texts.collect::<Vec<_>>().join("\n")
    }

    /// A sentence's text, after that which leads into its list.
    pub(super) fn with_lead_in(&self, sentence: &Sentence) -> String {
        let lead_in = sentence.lead_in.map_or("", |index| &self.sentences[index].text);
        format!("{lead_in} {}", sentence.text)
    }

    pub(super) fn confirm_host(&mut self, number: usize, host: &str) {
        self.sentences[number - 1].confirmed_hosts.push(host.into());
    }

    /// `policy.md:3: The sentence.`
    pub(super) fn cite(&self, sentence: &Sentence) -> String {
        let hosts = sentence.confirmed_hosts.iter().map(|host| format!(" [you confirmed {host}]"));
        format!("{}:{}: {}{}", self.name, sentence.line, sentence.text, hosts.collect::<String>())
    }

    pub(super) fn numbered(&self) -> Value {
        let entry = |(number, sentence): (usize, &Sentence)| match sentence.is_heading {
            true => json!({"number": number, "heading": sentence.text}),
            false if sentence.confirmed_hosts.is_empty() => {
                json!({"number": number, "text": sentence.text})
            }
            false => {
                json!({"number": number, "text": sentence.text, "hosts": sentence.confirmed_hosts})
            }
        };
        self.iter().map(entry).collect()
    }
}

fn split(text: &str) -> Vec<Sentence> {
    let mut sentences: Vec<Sentence> = Vec::new();
    let (mut is_open, mut list_lead_in) = (false, None);
    for (line, content) in (1..).zip(text.lines()) {
        // What the author cannot see is no part of the policy.
        let content: String = content.chars().filter(|character| is_seen(*character)).collect();
        let mut words = content.split_whitespace().skip_while(|word| *word == ">").peekable();
        let marker = words.next_if(|word| is_marker(word));
        let is_heading = marker.is_some_and(|marker| marker.starts_with('#'));
        let is_row = content.trim_start().starts_with('|');
        if content.trim_start().starts_with("```") || !content.contains(char::is_alphanumeric) {
            is_open = false;
            continue;
        }
        let starts_anew = words.peek().is_some_and(|word| word.starts_with(char::is_uppercase))
            && sentences.last().is_some_and(|last| !is_unfinished(&last.text));
        is_open &= marker.is_none() && !is_row && !starts_anew;
        if marker.is_some() && !is_heading {
            let last = sentences.len().checked_sub(1);
            list_lead_in =
                last.filter(|last| sentences[*last].text.ends_with(':')).or(list_lead_in);
        } else if !is_open {
            list_lead_in = None;
        }
        let mut lead_in = list_lead_in.filter(|_| marker.is_some() && !is_heading);

        for word in words {
            match sentences.last_mut().filter(|_| is_open) {
                Some(last) => last.text.extend([" ", word]),
                None => sentences.push(Sentence {
                    line,
                    text: word.into(),
                    is_heading,
                    lead_in: lead_in.take(),
                    confirmed_hosts: Vec::new(),
                }),
            }
            is_open = is_heading || is_row || !ends_sentence(word);
        }
        is_open &= !is_heading && !is_row;
    }
    sentences
}

fn is_seen(character: char) -> bool {
    let mut buffer = [0; 4];
    let text = &*character.encode_utf8(&mut buffer);
    character.is_whitespace() || printable(text) == text
}

/// What begins a heading or an item of a list.
fn is_marker(word: &str) -> bool {
    let number = word.strip_suffix(['.', ')']).and_then(|digits| digits.parse::<u8>().ok());
    number.is_some() || ["-", "*", "+", "•", "–"].contains(&word) || word.chars().all(|c| c == '#')
}

fn is_unfinished(text: &str) -> bool {
    text.ends_with(',') || text.rsplit(' ').next().is_some_and(|word| CONNECTIVES.contains(&word))
}

fn ends_sentence(word: &str) -> bool {
    let word = word.trim_start_matches('(').trim_end_matches([')', '"', '”', '\'', '’', '*', '_']);
    word.ends_with(['.', '!', '?']) && !ABBREVIATIONS.contains(&&*word.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# The bot\n\nIt may read docs.example.com, e.g. the guide. It may call the\n\
                        GitHub API.\nNo uploads\nNo deletes\n\n- one item\n  that wraps\n2. another\n";

    fn lines(bytes: &[u8]) -> Vec<String> {
        let english = English::read("p.md", bytes).unwrap();
        english.iter().map(|(_, sentence)| english.cite(sentence)).collect()
    }

    #[test]
    fn sentences_keep_the_line_on_which_they_begin() {
        let expected = [
            "p.md:1: The bot",
            "p.md:3: It may read docs.example.com, e.g. the guide.",
            "p.md:3: It may call the GitHub API.",
            "p.md:5: No uploads",
            "p.md:6: No deletes",
            "p.md:8: one item that wraps",
            "p.md:10: another",
        ];
        assert_eq!(lines(TEXT.as_bytes()), expected);
    }

    #[test]
    fn file_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> =
            format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(lines(&utf16), lines(TEXT.as_bytes()));
        for (clean, saved) in
            [("\n", "\r\n"), ("\n", "\r"), (" ", "\u{a0}"), (".ex", ".\u{200b}ex")]
        {
            assert_eq!(lines(TEXT.replace(clean, saved).as_bytes()), lines(TEXT.as_bytes()));
        }
    }

    #[test]
    fn unusable_file_is_refused_with_the_cause() {
        let long = "Yes. ".repeat(MAX_SENTENCES + 1);
        let cases: [(&[u8], &str); 5] = [
            (&b"a ".repeat(MAX_WORDS + 1), "300 words"),
            (b"\n---\n", "no sentences"),
            (b"Fine.\ncaf\xe9 au lait", "line 2"),
            (b"PK\x03\x04\xff", "not plain text"),
            (long.as_bytes(), "500 sentences"),
        ];
        for (bytes, cause) in cases {
            assert!(English::read("p.md", bytes).err().unwrap().to_string().contains(cause));
        }
    }
}
