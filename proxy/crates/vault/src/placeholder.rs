//! The fake keys that sandboxes hold.

use aws_lc_rs::hmac;
use lazaret_rules::{Destination, Host, Scheme, SecretSpec, Signing};

/// Tells whoever finds a placeholder in a log or a commit what it is.
pub(crate) const MARKER: &str = "lazaret";
const ALPHABET: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// What a provider's keys look like. Clients check prefixes, and some choose a login flow by them.
struct Shape {
    /// Words that a secret's name must all contain.
    words: &'static [&'static str],
    host: Option<&'static str>,
    prefix: &'static str,
    /// The length after the prefix.
    length: usize,
}

const fn shape(
    words: &'static [&'static str],
    host: Option<&'static str>,
    prefix: &'static str,
    length: usize,
) -> Shape {
    Shape { words, host, prefix, length }
}

const GENERIC: Shape = shape(&[], None, "", 40);
const AWS_KEY_ID: Shape = shape(&[], None, "AKIA", 16);
/// What a sandbox signs with. Nothing depends on it, since its signatures are thrown away.
const AWS_SECRET_KEY: &str = "lazaretPlaceholderThatSignsNothing000000";
const SHAPES: &[Shape] = &[
    shape(&["CLAUDE", "REFRESH"], None, "sk-ant-ort01-", 95),
    shape(&["CLAUDE", "OAUTH"], None, "sk-ant-oat01-", 95),
    shape(&["ANTHROPIC", "OAUTH"], None, "sk-ant-oat01-", 95),
    shape(&["ANTHROPIC"], Some("api.anthropic.com"), "sk-ant-api03-", 95),
    shape(&["OPENROUTER"], Some("openrouter.ai"), "sk-or-v1-", 64),
    shape(&["OPENAI"], Some("api.openai.com"), "sk-proj-", 48),
    shape(&["DEEPSEEK"], Some("api.deepseek.com"), "sk-", 32),
    shape(&["GEMINI"], Some("generativelanguage.googleapis.com"), "AIza", 35),
    shape(&["GOOGLE", "KEY"], Some("maps.googleapis.com"), "AIza", 35),
    shape(&["GROQ"], Some("api.groq.com"), "gsk_", 52),
    shape(&["XAI"], Some("api.x.ai"), "xai-", 80),
    shape(&["GITHUB"], Some("api.github.com"), "ghp_", 36),
    shape(&["GH"], Some("github.com"), "ghp_", 36),
    shape(&["GITLAB"], Some("gitlab.com"), "glpat-", 24),
    shape(&["HF"], None, "hf_", 34),
    shape(&["NPM"], None, "npm_", 36),
    shape(&["SLACK", "APP"], None, "xapp-", 48),
    shape(&["SLACK"], Some("slack.com"), "xoxb-", 48),
    shape(&["STRIPE"], Some("api.stripe.com"), "sk_test_", 32),
    shape(&["TELEGRAM"], Some("api.telegram.org"), "1000000000:", 35),
];

/// Prefixes of real keys, beside those that placeholders imitate.
const OTHER_PREFIXES: &[&str] =
    &["github_pat_", "gho_", "ghs_", "ghu_", "gldt-", "sk_live_", "rk_live_", "rk_test_", "xoxp-"];

/// The placeholder of a secret in a task: the fixed one, or one derived from `key` and the two names.
/// It is not derived from the real value, so it outlives rotation and reveals nothing.
pub fn placeholder(key: &[u8; 32], task: &str, spec: &SecretSpec) -> String {
    if let Some(fixed) = spec.placeholder() {
        return fixed.to_owned();
    }
    let shape = shape_of(spec);
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    let blocks = (0..).map(|block: u32| {
        hmac::sign(&key, format!("placeholder\0{task}\0{}\0{block}", spec.name()).as_bytes())
    });
    let random = blocks.flat_map(|block| block.as_ref().to_vec());
    let random = random.map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]));
    let text: String =
        shape.prefix.chars().chain(MARKER.chars().chain(random).take(shape.length)).collect();
    if spec.signing().is_some() { text.to_ascii_uppercase() } else { text }
}

/// The variables that stand for a secret in a sandbox of `task`.
pub fn variables(key: &[u8; 32], task: &str, spec: &SecretSpec) -> Vec<(String, String)> {
    variables_for(spec, placeholder(key, task, spec))
}

pub(crate) fn variables_for(spec: &SecretSpec, placeholder: String) -> Vec<(String, String)> {
    if spec.is_private_key() {
        return Vec::new();
    }
    let prefix = spec.signing().and(spec.name().strip_suffix(Signing::KEY_ID));
    let secret_key =
        prefix.map(|prefix| (format!("{prefix}SECRET_ACCESS_KEY"), AWS_SECRET_KEY.into()));
    [(spec.name().to_string(), placeholder)].into_iter().chain(secret_key).collect()
}

/// Whether `text` starts like a well-known provider's key.
pub(crate) fn has_key_prefix(text: &[u8]) -> bool {
    let mut prefixes = SHAPES.iter().map(|shape| &shape.prefix).chain(OTHER_PREFIXES);
    prefixes.any(|prefix| text.starts_with(prefix.as_bytes()))
}

fn shape_of(spec: &SecretSpec) -> &'static Shape {
    if spec.signing().is_some() {
        return &AWS_KEY_ID;
    }
    let name = spec.name().to_ascii_uppercase();
    let by_name =
        |shape: &&Shape| shape.words.iter().all(|word| name.split('_').any(|w| w == *word));
    let by_host = |shape: &&Shape| {
        shape.host.and_then(|host| Host::parse(host).ok()).is_some_and(|host| {
            spec.covers_destination(&Destination { scheme: Scheme::Https, host, port: 443 })
        })
    };
    SHAPES.iter().find(by_name).or_else(|| SHAPES.iter().find(by_host)).unwrap_or(&GENERIC)
}
