//! Lazaret's rootless Linux sandbox.
//!
//! It knows no policy and no proxy. [`View::plan`] decides which files will be visible,
//! [`Sandbox::create`] builds the namespaces and returns listeners that are bound inside them, and
//! [`Sandbox::run`] runs a program there.
//!
//! The namespaces are made by a fresh copy of the calling program, with an empty environment, so
//! the caller may already have threads and hold secrets:
//!
//! ```text
//! caller ─ keeper (waits outside the pid namespace) ─ init (pid 1) ─ program
//!    └─────────────────── control socket ──────────────┘
//! ```
//!
//! When the control socket closes, init exits, and the kernel kills everything else inside.

#![allow(unsafe_code, reason = "forks, signals and some system calls have no safe wrapper")]

macro_rules! on_linux {
    ($($item:item)*) => { $(#[cfg(target_os = "linux")] $item)* };
}

on_linux! {
    mod caps;
    mod channel;
    mod closed;
    mod elf;
    mod error;
    mod foreground;
    mod handle;
    mod identity;
    mod keeper;
    mod message;
    mod output;
    mod quota;
    mod removal;
    mod restrictions;
    mod sandbox;
    mod shared_caps;
    mod spec;
    mod stage;
    mod view;

    pub use caps::{Cap, Caps, Incident, UnlistedProgram, Usage};
    pub use closed::enter_closed_network;
    pub use error::Error;
    pub use foreground::notify_terminal;
    pub use handle::Handle;
    pub use identity::Identity;
    pub use removal::remove_tree;
    pub use sandbox::{EarlyStart, Listeners, Sandbox, Streams};
    pub use quota::size_of_tree;
    pub use shared_caps::SharedCaps;
    pub use spec::{Controls, Exit, Files, Generated, HOST_NAME, Network, PlanOptions, Program, Spec};
    pub use stage::PodRules;
    pub use view::git::index::{GitIndexEntry, visit_git_index};
    pub use view::{Change, GitCommand, GitSettings, Project, Review, Untracked, View, credential_files_in, is_credential_file, is_true_for_git, links_and_end, read_bytes, read_text, resolve_planned, worktrees_in_home};
}

/// Takes over the process if it was started as a stage of a sandbox. Call it first in `main`.
pub fn become_stage_if_asked() {
    #[cfg(target_os = "linux")]
    match std::env::args_os().nth(1).as_deref().and_then(std::ffi::OsStr::to_str) {
        Some(stage::MARKER) => stage::main(),
        Some(stage::HOLDER_MARKER) => stage::hold(),
        Some(stage::gvisor::guest::MARKER) => stage::gvisor::guest::main(),
        _ => {}
    }
}

/// Gives the heap's free pages back to the system, which glibc otherwise does only at its top. It is
/// here because no other crate may use `unsafe`.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
