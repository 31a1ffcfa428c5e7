//! OpenAI's Chat Completions API, and the servers that imitate it.

use std::sync::atomic::{AtomicU8, Ordering};

use bytes::Bytes;
use http::Response;
use serde_json::{Value, json};

use super::{Failure, Prompt, Usage};
use crate::json::without;

/// What one server has been found to refuse. Each is found once, from the 400 that names it.
#[derive(Default)]
pub(super) struct Quirks(AtomicU8);

/// The quirks that a request allows for.
#[derive(Clone, Copy)]
pub(super) struct Habits(u8);

#[derive(Clone, Copy)]
enum Quirk {
    /// Older servers know only `max_tokens`, which OpenAI's newer models refuse.
    OldTokenLimit,
    /// Reasoning models take only their default.
    NoTemperature,
    /// Strict schemas have a smaller vocabulary on some models.
    NoMaxLength,
    /// Some servers promise a JSON object, but take no schema.
    NoSchema,
}

const COMPLAINTS: [(Quirk, &str); 5] = [
    (Quirk::OldTokenLimit, "max_completion_tokens"),
    (Quirk::NoTemperature, "temperature"),
    (Quirk::NoMaxLength, "maxLength"),
    (Quirk::NoSchema, "response_format"),
    (Quirk::NoSchema, "json_schema"),
];

impl Quirks {
    pub(super) fn known(&self) -> Habits {
        Habits(self.0.load(Ordering::Relaxed))
    }

    /// Only what led to a success is kept. An error may quote the request, and a sandbox could
    /// otherwise name a quirk there, and so turn the schema off for everyone.
    pub(super) fn keep(&self, habits: Habits) {
        self.0.fetch_or(habits.0, Ordering::Relaxed);
    }
}

impl Habits {
    /// These and one more, if the response shows a quirk that the request did not allow for.
    pub(super) fn corrected_by(self, response: &Response<Bytes>) -> Option<Self> {
        if !matches!(response.status().as_u16(), 400 | 422) {
            return None;
        }
        let complaint = String::from_utf8_lossy(response.body());
        let is_new = |(quirk, word): &(Quirk, &str)| !self.has(*quirk) && complaint.contains(word);
        COMPLAINTS.into_iter().find(is_new).map(|(quirk, _)| Self(self.0 | 1 << quirk as u8))
    }

    fn has(self, quirk: Quirk) -> bool {
        self.0 & (1 << quirk as u8) != 0
    }
}

/// What follows the URL's own path.
pub(super) fn path(base: &str) -> &'static str {
    match base {
        "" => "/v1/chat/completions",
        _ if base.ends_with("/chat/completions") => "",
        _ => "/chat/completions",
    }
}

pub(super) fn request(model: &str, prompt: &Prompt<'_>, habits: Habits) -> Value {
    let schema = match habits.has(Quirk::NoMaxLength) {
        true => without(prompt.schema, "maxLength"),
        false => prompt.schema.clone(),
    };
    let (format, instructions) = if habits.has(Quirk::NoSchema) {
        let instructions = format!("{}\nThe answer's JSON schema: {schema}", prompt.instructions);
        (json!({"type": "json_object"}), instructions)
    } else {
        let schema = json!({"name": "answer", "strict": true, "schema": schema});
        (json!({"type": "json_schema", "json_schema": schema}), prompt.instructions.to_owned())
    };
    let mut request = json!({
        "model": model,
        "messages": [
            {"role": "system", "content": instructions},
            {"role": "user", "content": prompt.input},
        ],
        "response_format": format,
    });
    let limit =
        if habits.has(Quirk::OldTokenLimit) { "max_tokens" } else { "max_completion_tokens" };
    request[limit] = prompt.max_tokens.into();
    if !habits.has(Quirk::NoTemperature) {
        request["temperature"] = 0.into();
    }
    request
}

/// The text of a completion that the model finished.
pub(super) fn answer(body: &[u8], usage: &mut Usage) -> Result<String, Failure> {
    let completion: Value = serde_json::from_slice(body).unwrap_or_default();
    let tokens = |name: &str| completion["usage"][name].as_u64().unwrap_or(0);
    *usage += Usage { input: tokens("prompt_tokens"), output: tokens("completion_tokens") };

    let choice = &completion["choices"][0];
    let message = &choice["message"];
    if !message.is_object() {
        return Err(Failure::no_answer("its answer is not a chat completion"));
    }
    let has_refusal = message["refusal"].as_str().is_some_and(|words| !words.is_empty());
    match choice["finish_reason"].as_str() {
        reason if has_refusal || reason == Some("content_filter") => {
            Err(Failure::no_answer("the model refused to answer"))
        }
        Some("length") => Err(Failure::cut_off()),
        // Compatible servers may name no reason, or their own word for the same.
        None | Some("stop" | "eos" | "eos_token") => Ok(text(&message["content"])),
        Some(_) => Err(Failure::no_answer("the model did not finish its answer")),
    }
}

/// Content is a string, or on some servers a list of parts.
fn text(content: &Value) -> String {
    match content.as_array() {
        Some(parts) => {
            let texts = parts.iter().filter(|part| part["type"] == "text");
            texts.filter_map(|part| part["text"].as_str()).collect()
        }
        None => content.as_str().unwrap_or_default().to_owned(),
    }
}
