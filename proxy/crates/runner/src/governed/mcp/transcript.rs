//! A command's output, gathered into one tool result.

use std::collections::VecDeque;

use lazaret_rules::printable;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Map, Value, json};

use crate::governed::{Ending, Piece};

/// What is kept of each end of each stream. A failure is told at the start or at the end.
const KEPT: usize = 16 * 1024;
const MAX_LINE: usize = 200;

#[derive(Default)]
pub(super) struct Transcript {
    stdout: Ends,
    stderr: Ends,
    ending: Option<Box<Ending>>,
    latest_line: Option<String>,
}

#[derive(Default)]
struct Ends {
    first: Vec<u8>,
    last: VecDeque<u8>,
    left_out: usize,
}

impl Transcript {
    pub(super) fn add(&mut self, piece: Piece) {
        if let Piece::Stdout(bytes) | Piece::Stderr(bytes) = &piece {
            let text = String::from_utf8_lossy(bytes);
            let line = text.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty());
            let line =
                line.map(|line| printable(&line[..line.floor_char_boundary(MAX_LINE)]).into());
            self.latest_line = line.or(self.latest_line.take());
        }
        match piece {
            Piece::Stdout(bytes) => self.stdout.add(&bytes),
            Piece::Stderr(bytes) => self.stderr.add(&bytes),
            Piece::Ended(ending) => self.ending = Some(ending),
        }
    }

    pub(super) fn latest_line(&self) -> Option<String> {
        self.latest_line.clone()
    }

    pub(super) fn into_result(self) -> CallToolResult {
        let mut fields = match json!(self.ending) {
            Value::Object(fields) => fields,
            _ => Map::new(),
        };
        fields.insert("stdout".into(), self.stdout.into_text().into());
        fields.insert("stderr".into(), self.stderr.into_text().into());
        let fields = Value::Object(fields);

        let mut result = CallToolResult::success(vec![ContentBlock::text(fields.to_string())]);
        result.is_error = Some(self.ending.is_none_or(|ending| ending.exit != 0));
        result.structured_content = Some(fields);
        result
    }
}

impl Ends {
    fn add(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(KEPT - self.first.len()));
        self.first.extend(first);
        self.last.extend(rest);
        self.left_out += self.last.drain(..self.last.len().saturating_sub(KEPT)).len();
    }

    fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.first.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.first.extend(self.last);
        String::from_utf8_lossy(&self.first).into_owned()
    }
}
