//! The numbers that a sentence gives, with their units.

use lazaret_rules::{parse_duration, parse_size};

use super::words::{Word, Words};

const NUMBERS: [(&str, f64); 24] = [
    ("one", 1.0),
    ("once", 1.0),
    ("two", 2.0),
    ("twice", 2.0),
    ("three", 3.0),
    ("four", 4.0),
    ("five", 5.0),
    ("six", 6.0),
    ("seven", 7.0),
    ("eight", 8.0),
    ("nine", 9.0),
    ("ten", 10.0),
    ("twelve", 12.0),
    ("fifteen", 15.0),
    ("twenty", 20.0),
    ("thirty", 30.0),
    ("forty", 40.0),
    ("forty-five", 45.0),
    ("fifty", 50.0),
    ("sixty", 60.0),
    ("ninety", 90.0),
    ("half", 0.5),
    ("a", 1.0),
    ("an", 1.0),
];
const FACTORS: [(&str, f64); 5] =
    [("hundred", 1e2), ("thousand", 1e3), ("k", 1e3), ("million", 1e6), ("billion", 1e9)];
/// The limits that take a size, each with the words that point to it.
const SIZES: [(&str, &str); 4] = [
    ("upload", "upload uploads uploaded send sends sent outbound egress"),
    ("memory", "memory ram"),
    ("disk", "disk scratch storage space"),
    ("output", "output print prints printed"),
];
const COUNTED: [(&str, &str); 4] = [
    ("spend", "dollar dollars usd"),
    ("tokens", "tokens"),
    ("cpu", "core cores cpu cpus"),
    ("pids", "processes threads pids"),
];
const SIZE_WORDS: [(&str, &str); 4] =
    [("kilobyte", "kB"), ("megabyte", "MB"), ("gigabyte", "GB"), ("terabyte", "TB")];

/// A number and what it bounds.
pub(in crate::compile) struct Amount {
    /// The key under `limits`. `None` if the words do not say, or there is no such key.
    pub(in crate::compile) limit: Option<&'static str>,
    /// In bytes, seconds, dollars or pieces. A rate's is its count.
    pub(in crate::compile) value: f64,
    /// A rate's period, in seconds.
    pub(in crate::compile) period: f64,
    pub(in crate::compile) written: String,
}

pub(super) fn of(words: &[Word]) -> Vec<Amount> {
    let pieces: Vec<_> = words
        .iter()
        .enumerate()
        .flat_map(|(at, word)| pieces(word).into_iter().map(move |it| (at, it)))
        .collect();
    let texts: Vec<_> = pieces.iter().map(|(_, text)| text.as_str()).collect();
    let (mut amounts, mut index) = (Vec::new(), 0);
    while index < texts.len() {
        let at = pieces[index].0;
        let found = amount_at(&texts[index..], words, at)
            .or_else(|| count_at(&texts[index..], &words[..at]));
        let Some((mut amount, length)) = found else {
            index += 1;
            continue;
        };
        index += length;
        let written: Vec<_> = words[at..=pieces[index - 1].0].iter().map(|it| &*it.text).collect();
        amount.written = written.join(" ");
        amounts.push(amount);
    }
    amounts
}

/// `50MB`, `$5`, `60/min` and `two-hour` as several words.
fn pieces(word: &Word) -> Vec<String> {
    let text = word.lower.trim_start_matches("us$").trim_start_matches('$');
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
    let (digits, rest) = text.split_at(text.len() - rest.len());
    if digits.replace(',', "").parse::<f64>().is_err() || rest.contains(['.', ':']) {
        let is_number = NUMBERS.iter().any(|(name, _)| *name == text);
        return if is_number {
            vec![text.into()]
        } else {
            text.splitn(2, '-').map(String::from).collect()
        };
    }
    let rest = if word.text.ends_with('M') && rest == "m" { "million" } else { rest };
    let currency = (text.len() < word.lower.len()).then_some("usd");
    let rest = rest.replace('/', " per ").replace('-', " ");
    [digits].into_iter().chain(rest.split_whitespace()).chain(currency).map(String::from).collect()
}

/// Also says how many of `texts` it takes.
fn amount_at(texts: &[&str], words: &[Word], at: usize) -> Option<(Amount, usize)> {
    let (value, mut length) = number(texts)?;
    let rest = &texts[length..];
    let unit = *rest.first()?;
    let mut amount = Amount { limit: None, value, period: 0.0, written: String::new() };
    length += 1;
    let counted =
        |unit: &str| COUNTED.iter().find(|(_, units)| units.split(' ').any(|it| it == unit));
    let is_article = ["a", "an"].contains(&texts[0]) && value == 1.0;
    if let Some(bytes) = size(value, unit) {
        let distance = |list| {
            words
                .iter()
                .enumerate()
                .filter(|(_, it)| it.is(list))
                .map(|(index, _)| distance(words, at, index))
                .min()
        };
        let nearest =
            SIZES.iter().filter_map(|(limit, list)| Some((distance(list)?, *limit))).min();
        (amount.limit, amount.value) = (nearest.map(|(_, limit)| limit), bytes);
    } else if let Some((limit, _)) = counted(unit).or_else(|| {
        counted(rest.get(1).filter(|_| {
            !is_article && seconds(1.0, unit).is_none() && number(&rest[..1]).is_none()
        })?)
    }) {
        amount.limit = Some(limit);
    } else if let Some(seconds) = seconds(value, unit) {
        // As in "five dollars a day", whose number has been taken already.
        let is_period = is_article
            && !words[..at].last().is_some_and(|it| it.is("than most after within for to is of"));
        let is_age = words.has("old older ago newer");
        (amount.limit, amount.value) =
            ((!is_age).then_some("time"), Some(seconds).filter(|_| !is_period)?);
    } else {
        let per = rest
            .iter()
            .take(7)
            .take_while(|it| !["and", "or", "as"].contains(it))
            .position(|it| ["per", "a", "an", "each", "every"].contains(it))
            .filter(|_| !is_article)?;
        let (times, used) = number(&rest[per + 1..]).unwrap_or((1.0, 0));
        amount.period = seconds(times, rest.get(per + 1 + used)?)?;
        (amount.limit, length) = (Some("rate"), length + per + used + 1);
    }
    Some((amount, length))
}

/// A number whose noun came before it, as in "processes must not exceed 64".
fn count_at(texts: &[&str], before: &[Word]) -> Option<(Amount, usize)> {
    let (value, length) = number(texts).filter(|_| !["a", "an"].contains(&texts[0]))?;
    let last = before.last()?;
    (last.is("exceed to at is of under than most") || last.pause == Some(':')).then_some(())?;
    let mut nearby = before.iter().rev().take(6);
    let (limit, _) = nearby.find_map(|word| COUNTED.iter().find(|(_, units)| word.is(units)))?;
    Some((Amount { limit: Some(limit), value, period: 0.0, written: String::new() }, length))
}

/// A word in the same clause is nearer than any other, and one after "of" is nearest.
fn distance(words: &[Word], amount: usize, word: usize) -> usize {
    let between = &words[amount.min(word)..amount.max(word)];
    let breaks = between
        .iter()
        .filter(|it| it.pause.is_some_and(|pause| pause != ':') || it.is("and or"))
        .count();
    breaks * 100 + if word > amount && between.has("of") { 0 } else { between.len() }
}

fn number(texts: &[&str]) -> Option<(f64, usize)> {
    let first = *texts.first()?;
    let digits = first
        .starts_with(|c: char| c.is_ascii_digit())
        .then(|| first.replace(',', "").parse().ok());
    let value =
        digits.flatten().or(NUMBERS.iter().find(|(name, _)| *name == first).map(|it| it.1))?;
    let mut length =
        1 + usize::from(first == "half" && matches!(texts.get(1), Some(&("a" | "an"))));
    let mut value = value;
    while let Some((_, factor)) = FACTORS.iter().find(|(name, _)| texts.get(length) == Some(name)) {
        (value, length) = (value * factor, length + 1);
    }
    Some((value, length))
}

fn size(value: f64, unit: &str) -> Option<f64> {
    let unit = SIZE_WORDS.iter().find(|(word, _)| unit.starts_with(word)).map_or(unit, |it| it.1);
    let is_size = unit.len() > 1 && unit.to_lowercase().trim_end_matches("ytes").ends_with('b');
    parse_size(&format!("{value}{unit}")).ok().filter(|_| is_size).map(|bytes| bytes as f64)
}

fn seconds(value: f64, unit: &str) -> Option<f64> {
    let is_word = unit.chars().all(char::is_alphabetic);
    parse_duration(&format!("{value}{unit}")).ok().filter(|_| is_word).map(|it| it.as_secs_f64())
}
