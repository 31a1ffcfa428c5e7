//! Regular expressions, under one budget for the whole policy.

use regex::{Error, Regex, RegexBuilder};

use crate::error::{PolicyError, Result};

const MAX_PATTERNS: usize = 1000;
const MAX_WRITTEN_BYTES: usize = 2048;
const MAX_TOTAL_BYTES: usize = 32 << 20;
/// The regex crate does not tell a pattern's size, so each is charged the least that it fits in.
const SIZES: [usize; 4] = [4 << 10, 32 << 10, 256 << 10, 2 << 20];

/// What a policy's expressions have used so far. A few bytes of one can compile to megabytes.
#[derive(Clone, Default)]
pub(crate) struct Patterns {
    count: usize,
    bytes: usize,
}

impl Patterns {
    /// Compiles an expression that must match a whole string.
    pub(crate) fn whole(&mut self, text: &str) -> Result<Regex> {
        // Alone first, or `a)|(b` would slip out of the anchors.
        self.admit(text)?;
        Ok(Regex::new(&format!(r"\A(?:{text})\z")).map_err(|error| unusable(&error))?)
    }

    /// Charges for an expression that another library will compile.
    pub(super) fn admit(&mut self, text: &str) -> Result<()> {
        if text.len() > MAX_WRITTEN_BYTES {
            return Err(format!("a regular expression is at most {MAX_WRITTEN_BYTES} bytes").into());
        }
        self.bytes += compiled_size(text)?;
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(too_large("the policy's regular expressions compile to over 32 MiB"));
        }
        self.count_one()
    }

    /// A schema counts too, since it takes as long to compile.
    pub(super) fn count_one(&mut self) -> Result<()> {
        self.count += 1;
        if self.count > MAX_PATTERNS {
            return Err(
                format!("a policy has at most {MAX_PATTERNS} expressions and schemas").into()
            );
        }
        Ok(())
    }
}

fn compiled_size(text: &str) -> Result<usize> {
    for size in SIZES {
        match RegexBuilder::new(text).size_limit(size).build() {
            Ok(_) => return Ok(size),
            Err(Error::CompiledTooBig(_)) => {}
            Err(error) => return Err(unusable(&error).into()),
        }
    }
    Err(too_large("this regular expression compiles to over 2 MiB"))
}

fn unusable(error: &Error) -> String {
    let error = error.to_string();
    let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    format!("this is not a usable regular expression: {cause}")
}

fn too_large(message: &str) -> PolicyError {
    PolicyError::new(message).help(r"\w and \d cover all of Unicode; [a-z0-9_] is far smaller")
}
