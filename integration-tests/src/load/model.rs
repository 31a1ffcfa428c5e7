//! A coding agent's conversation with Anthropic's API, at any length.

use bytes::Bytes;
use serde_json::json;

/// A streamed answer, by events.
pub(super) const ANSWER: [&str; 3] = [
    "event: message_start\ndata: {\"type\":\"message_start\",\"message\":{\"model\":\"claude-sonnet-4-5\",\"usage\":{\"input_tokens\":50000,\"output_tokens\":1}}}\n\n",
    "event: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"index\":0,\"delta\":{\"type\":\"text_delta\",\"text\":\"Done.\"}}\n\n",
    "event: message_delta\ndata: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"},\"usage\":{\"output_tokens\":3}}\n\nevent: message_stop\ndata: {\"type\":\"message_stop\"}\n\n",
];

/// The same with 100 tokens, each in an event of its own.
pub(super) fn long_answer() -> impl Iterator<Item = &'static str> {
    let [first, token, last] = ANSWER;
    [first].into_iter().chain([token; 100]).chain([last])
}

/// A request of about `size` bytes: 20 tools, and turns that each read 2 kB of source code.
pub fn prompt(size: usize) -> Bytes {
    let source = "    let name = read(\"a/b.txt\")?; // A line of code.\n".repeat(40);
    let text = json!({"type": "string", "description": "What the tool needs. ".repeat(5)});
    let schema = json!({"type": "object", "properties": {"path": text, "pattern": text}});
    let tool = |n| json!({"name": format!("tool_{n}"), "description": "Does it. ".repeat(50), "input_schema": schema});
    let tools: Vec<_> = (0..20).map(tool).collect();
    let turn = [
        json!({"role": "assistant", "content": [
            {"type": "text", "text": "I will read the next file."},
            {"type": "tool_use", "id": "toolu_1", "name": "tool_1", "input": {"path": "src/main.rs"}},
        ]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": source}]}),
    ];
    let turns = size.saturating_sub(json!(tools).to_string().len()) / json!(turn).to_string().len();
    let messages: Vec<_> = turn.iter().cycle().take(2 * turns).collect();
    let request = json!({"model": "claude-sonnet-4-5", "max_tokens": 32000, "stream": true, "tools": tools, "messages": messages});
    request.to_string().into()
}
