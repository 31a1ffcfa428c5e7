//! Runs commands in a sandbox whose only way out is an engine of this process.

#[cfg(target_os = "linux")]
pub mod agent;
#[cfg(target_os = "linux")]
pub mod governed;
#[cfg(target_os = "linux")]
pub mod indexes;
#[cfg(target_os = "linux")]
pub mod launch;
#[cfg(target_os = "linux")]
mod private_home;
#[cfg(target_os = "linux")]
pub mod runs;
#[cfg(target_os = "linux")]
mod shared_folders;
mod state;

#[cfg(target_os = "linux")]
pub use shared_folders::SharedFolders;
pub use state::{STATE_KEY, StateFolder};

/// Where the policy is when nobody names one.
pub const DEFAULT_POLICY: &str = "lazaret.yaml";
/// The usual name, and the other one that counts where no file has the first.
pub const POLICY_NAMES: [&str; 2] = [DEFAULT_POLICY, "lazaret.yml"];

/// The one of [`POLICY_NAMES`] that this process uses. A file that comes later does not change it.
pub fn default_policy() -> &'static str {
    static NAME: std::sync::OnceLock<&str> = std::sync::OnceLock::new();
    let exists = |name: &&str| std::fs::symlink_metadata(name).is_ok();
    NAME.get_or_init(|| POLICY_NAMES.into_iter().find(exists).unwrap_or(DEFAULT_POLICY))
}

/// Where the user's own policy is, which `lazaret agent` reads. It need not exist.
pub fn user_policy_path() -> Option<std::path::PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME").map(std::path::PathBuf::from);
    let usual = || Some(std::env::home_dir()?.join(".config"));
    Some(named.filter(|path| path.is_absolute()).or_else(usual)?.join("lazaret/policy.yaml"))
}

/// One word of a POSIX shell, whatever the text.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
