//! Anthropic's Messages API.

use http::{HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::{Failure, Prompt, Usage};
use crate::json::without;

pub(super) const KEY: HeaderName = HeaderName::from_static("x-api-key");
pub(super) const VERSION: (HeaderName, HeaderValue) =
    (HeaderName::from_static("anthropic-version"), HeaderValue::from_static("2023-06-01"));

/// What follows the URL's own path. The official clients leave `/v1` out of theirs.
pub(super) fn path(base: &str) -> &'static str {
    match base.rsplit('/').next() {
        Some("messages") => "",
        Some("v1") => "/messages",
        _ => "/v1/messages",
    }
}

/// There is no `temperature`, which the API has dropped, and no `maxLength`, which it refuses.
pub(super) fn request(model: &str, prompt: &Prompt<'_>) -> Value {
    json!({
        "model": model,
        "max_tokens": prompt.max_tokens,
        "system": prompt.instructions,
        "messages": [{"role": "user", "content": prompt.input}],
        "output_config": {
            "format": {"type": "json_schema", "schema": without(prompt.schema, "maxLength")},
        },
    })
}

/// The text of a message that the model finished.
pub(super) fn answer(body: &[u8], usage: &mut Usage) -> Result<String, Failure> {
    let message: Value = serde_json::from_slice(body).unwrap_or_default();
    let tokens = |name: &str| message["usage"][name].as_u64().unwrap_or(0);
    *usage += Usage { input: tokens("input_tokens"), output: tokens("output_tokens") };
    for cached in ["cache_creation_input_tokens", "cache_read_input_tokens"] {
        *usage += Usage { input: tokens(cached), output: 0 };
    }

    let Some(blocks) = message["content"].as_array() else {
        return Err(Failure::no_answer("its answer is not a message of the Messages API"));
    };
    match message["stop_reason"].as_str() {
        Some("end_turn") => {}
        Some("refusal") => return Err(Failure::no_answer("the model refused to answer")),
        Some("max_tokens" | "model_context_window_exceeded") => {
            return Err(Failure::cut_off());
        }
        _ => return Err(Failure::no_answer("the model did not finish its answer")),
    }
    // Blocks of thinking may come first.
    let texts = blocks.iter().filter(|block| block["type"] == "text");
    Ok(texts.filter_map(|block| block["text"].as_str()).collect())
}
