//! What Lazaret says on standard error.

use std::fmt::Display;
use std::io::Write;

use lazaret_rules::printable;

/// Prints an error with its causes.
pub(crate) fn error(error: &anyhow::Error) {
    line(format_args!("error: {error:#}"));
}

/// Prints a warning, which may quote a policy's or a sandbox's text.
pub(crate) fn warning(text: impl Display) {
    for (index, part) in text.to_string().lines().enumerate() {
        line(format_args!("{}{}", if index == 0 { "warning: " } else { "" }, printable(part)));
    }
}

/// Prints one line. Unlike `eprintln!`, it survives a closed terminal.
pub(crate) fn line(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Prints a command's result on standard output. A reader that left early is no error.
pub(crate) fn result(text: impl Display) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    match write!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// A path from the working folder if it lies directly in that, and otherwise from `~`.
#[cfg(target_os = "linux")]
pub(crate) fn short_path(path: &std::path::Path) -> String {
    let (folder, home) = (std::env::current_dir().unwrap_or_default(), std::env::home_dir());
    let in_home =
        home.and_then(|home| Some(format!("~/{}", path.strip_prefix(home).ok()?.display())));
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) if parent == folder => format!("./{}", name.display()),
        _ => in_home.unwrap_or_else(|| path.display().to_string()),
    }
}

/// `1 task`, `2 tasks`.
pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
