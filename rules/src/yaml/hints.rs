//! Causes that the offending line shows, and that the error itself cannot know.

use crate::PolicyError;
use crate::text::{DASHES, DOUBLE_QUOTES, SINGLE_QUOTES};

const BULLETS: [char; 4] = ['•', '·', '◦', '*'];
const SOURCES: [&str; 7] = ["env", "file", "dotenv", "vault", "aws", "aws-credentials", "exec"];

/// Replaces the error's help where the text at its place has a well-known slip.
pub(crate) fn with_hint(error: PolicyError, text: &str) -> PolicyError {
    let Some(number) = error.line() else { return error };
    let line = |number: usize| text.lines().nth(number.checked_sub(1)?);
    let written = line(number).unwrap_or_default();
    // The parser may notice a broken key only on the next line.
    let near = [number, number - 1].into_iter().filter_map(line);
    let near: Vec<_> = near.map(|line| line.split('#').next().unwrap_or_default()).collect();
    let hint = if near
        .iter()
        .any(|code| code.contains(|c: char| c.is_whitespace() && !c.is_ascii()))
    {
        "this line or the one before has a no-break space; type a plain one in its place"
    } else if near.iter().any(|code| has_odd_dash(code)) {
        "a list item here starts with another dash or a bullet; start it with a plain `-` and a blank"
    } else if has_split_source(&near) {
        "a source is one value, with no blank or line break after its colon, as in `from: env:KEY`"
    } else if written.trim_start().starts_with("```") {
        "remove the ``` lines that were copied with the policy"
    } else if !error.is_about_syntax() {
        return error;
    } else if written.contains('\t') {
        "indent with spaces, not tabs"
    } else if written.contains(&DOUBLE_QUOTES[1..]) || written.contains(&SINGLE_QUOTES[1..]) {
        "this line has a typographic quote; type a plain one in its place"
    } else if written.contains("${") {
        "inside brackets or braces, a value with `${name}` needs quotes"
    } else if written.contains("*.") || written.trim_end().ends_with('*') {
        "a value that starts with `*` needs quotes, as in \"*.example.com\""
    } else if written.contains('[') && written.contains("::") {
        "a rule with an IPv6 address needs quotes, as in \"[2001:db8::1]:443\""
    } else {
        return error;
    };
    error.help(hint)
}

fn has_odd_dash(code: &str) -> bool {
    let code = code.trim_start();
    code.starts_with(&DASHES[1..])
        || code.strip_prefix(BULLETS).is_some_and(|rest| rest.starts_with(' '))
        || code.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
}

/// `from: env: KEY`, on one line or on two. `near` has the later line first.
fn has_split_source(near: &[&str]) -> bool {
    let code = near.iter().rev().copied().collect::<Vec<_>>().join(" ");
    ["from:", "key:"].iter().filter_map(|key| code.split_once(key)).any(|(_, rest)| {
        let (kind, _) = rest.split_once(": ").unwrap_or_default();
        let is_map = kind.contains('{') || near.len() > 1 && !near[0].contains("from:");
        let kind = kind.trim_start_matches([' ', '{']);
        SOURCES.contains(&kind) && !(is_map && kind == "exec")
    })
}
