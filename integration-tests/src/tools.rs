//! Finds the programs that tests need, and says so when one is missing.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Where system programs are. A user's shims would not work from an empty environment.
pub(crate) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";
const SKIPPED: &str = "skipped: ";

/// Where the set-up script installs extra tools: `LAZARET_TEST_TOOLS`, or `/opt/lazaret-tests`.
pub fn tools_folder() -> PathBuf {
    std::env::var_os("LAZARET_TEST_TOOLS").unwrap_or_else(|| "/opt/lazaret-tests".into()).into()
}

/// Finds a program in the tools folder's `bin` or on the system, or else calls [`skip`].
///
/// Use it as `let Some(wget) = tool("wget") else { return };`.
pub fn tool(name: &str) -> Option<PathBuf> {
    let folders =
        [tools_folder().join("bin")].into_iter().chain(std::env::split_paths(SYSTEM_PATH));
    let found = folders.map(|folder| folder.join(name)).find(|path| path.is_file());
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// A program that the set-up installed. The system's copy may be too old, or a configured agent.
pub fn pinned_tool(name: &str) -> Option<PathBuf> {
    let program = tools_folder().join("bin").join(name);
    if !program.exists() {
        skip(&format!("{} is not installed", program.display()));
        return None;
    }
    Some(program)
}

/// The checkout's `fixtures` folder, which a sandbox or the unprivileged user may not see.
pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// States that the test is about to return early. Under `CI=true` that is a failure.
pub fn skip(why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "CI may skip no test, but {why}");
    skip_even_in_ci(why);
}

/// As [`skip`], for what a host cannot be given, such as another version of cgroups.
pub fn skip_even_in_ci(why: &str) {
    // Written directly, since the test runner hides what a passing test prints.
    let _ = writeln!(std::io::stderr(), "{SKIPPED}{why}");
}

/// Shows the skips in an isolated test's output.
pub(crate) fn repeat_skips(test: &str, output: &str) {
    for why in output.lines().filter_map(|line| line.strip_prefix(SKIPPED)) {
        let _ = writeln!(std::io::stderr(), "{SKIPPED}{test}: {why}");
    }
}

/// The binary under test: `LAZARET_TEST_BINARY`, or `lazaret` in this test's target folder.
pub(crate) fn lazaret_binary() -> PathBuf {
    let beside_tests = || {
        let test = std::env::current_exe().expect("the test binary's path");
        test.ancestors().nth(2).expect("the target folder").join("lazaret")
    };
    std::env::var_os("LAZARET_TEST_BINARY").map_or_else(beside_tests, PathBuf::from)
}
