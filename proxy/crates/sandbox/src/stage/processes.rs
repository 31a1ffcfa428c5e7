//! The processes that `/proc` shows.

/// In a sandbox, those of the sandbox, with its first.
pub(super) fn ids() -> impl Iterator<Item = u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The fields of a process's `stat` or `statm`. Those of `stat` begin with its state.
pub(super) fn fields(pid: impl std::fmt::Display, file: &str) -> Option<Vec<String>> {
    let bytes = std::fs::read(format!("/proc/{pid}/{file}")).ok()?;
    // In `stat` the program's name comes first, and may hold anything.
    Some(
        String::from_utf8_lossy(&bytes)
            .rsplit(") ")
            .next()?
            .split_whitespace()
            .map(String::from)
            .collect(),
    )
}

/// Signals every process of the sandbox but its first, which calls this.
pub(super) fn signal_all(signal: i32) {
    // SAFETY: `kill` takes only numbers.
    unsafe { libc::kill(-1, signal) };
}
