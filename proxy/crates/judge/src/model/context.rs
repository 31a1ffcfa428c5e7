//! Whether a model has read the whole of a prompt.
//!
//! Ollama drops the start of a prompt that does not fit, and answers as if nothing had happened. It
//! then counts the same tokens however much longer the prompt gets, so a count that grows with the
//! prompt proves that there was room. That holds for any tokenizer, and asks nothing of the model.

use super::{Failure, Prompt, Usage};

/// The smallest context that is allowed for, which was Ollama's default. It cuts to at least half.
const SMALLEST_CONTEXT: u64 = 2048;
/// Twice what English or code has.
const MAX_BYTES_PER_TOKEN: u64 = 8;
/// These refuse a prompt that is too long.
pub(super) const NEVER_CUT: [&str; 2] = ["api.anthropic.com", "api.openai.com"];
/// At least one token each time.
const FILLER: &str = " x";
const LEAST_FILLERS: u64 = 32;
const MOST_FILLERS: u64 = 4096;

/// Whether `prompt`, whose answer reported `usage`, may have been cut.
pub(super) fn is_in_doubt(authority: &str, prompt: &Prompt<'_>, usage: Usage) -> bool {
    let bytes = (prompt.instructions.len() + prompt.input.len()) as u64;
    let cannot_fill_it = bytes.saturating_add(usage.output) <= SMALLEST_CONTEXT;
    let is_far_from_full = usage.input.saturating_add(usage.output) < SMALLEST_CONTEXT / 2
        && bytes <= usage.input * MAX_BYTES_PER_TOKEN;
    !(cannot_fill_it || is_far_from_full || NEVER_CUT.contains(&authority))
}

/// The input, made longer by as much as the answer: writing that can push the start out too.
pub(super) fn padded(input: &str, usage: Usage) -> Result<String, Failure> {
    if usage.input == 0 {
        return Err(Failure::unread("it counts no tokens, so it may have cut the long prompt"));
    }
    Ok(format!("{input}\n{}", FILLER.repeat(fillers(usage) as usize)))
}

/// Compares the counts for a prompt and for its [`padded`] form.
pub(super) fn check_growth(plain: Usage, padded: Usage) -> Result<(), Failure> {
    // Some gateways only estimate, from the length.
    if padded.input >= plain.input.saturating_add(fillers(plain) / 4) {
        return Ok(());
    }
    Err(Failure::unread(format!(
        "it reads no more than {} tokens of the prompt; give the model a larger context \
         (OLLAMA_CONTEXT_LENGTH in Ollama)",
        plain.input
    )))
}

fn fillers(usage: Usage) -> u64 {
    usage.output.clamp(LEAST_FILLERS, MOST_FILLERS)
}
