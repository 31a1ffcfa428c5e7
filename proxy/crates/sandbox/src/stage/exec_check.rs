//! Looks at each program that is started, to refuse it cleanly and to report it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::exec_allowlist::ExecAllowlist;
use crate::UnlistedProgram;
use crate::error::checked;
use crate::message::Report;

const MAX_PATH: usize = libc::PATH_MAX as usize;
const MAX_OBSERVED: usize = 10_000;
const OWN_PROCESS: [(&str, &str); 3] =
    [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];

#[derive(Default)]
pub(super) struct ExecCheck {
    /// A search of `PATH` meets one program in several folders, and is one attempt.
    last_refused: Option<(u32, PathBuf)>,
    /// Each is reported once, since a build starts its compiler thousands of times.
    observed: HashSet<PathBuf>,
}

impl ExecCheck {
    /// Gives the error for an `execve` of the path at `address`, if it is refused.
    pub(super) fn judge(
        &mut self,
        allowlist: &ExecAllowlist,
        pid: u32,
        folder: i32,
        address: u64,
    ) -> (Option<i32>, Vec<Report>) {
        let Some(called) = read_path(pid, address) else { return (None, Vec::new()) };
        let seen = as_seen_by(pid, folder, &called);
        let own = allowlist.refuses(&seen).map(|real| (real, called.clone()));
        // The kernel starts a script's interpreter by itself, with no call to look at.
        let interpreter = interpreter_of(&seen).and_then(|called| {
            Some((allowlist.refuses(&as_seen_by(pid, libc::AT_FDCWD, &called))?, called))
        });
        if allowlist.only_observes {
            let is_new = |(real, _): &(PathBuf, PathBuf)| self.is_new(real);
            return (None, own.into_iter().chain(interpreter).filter(is_new).map(report).collect());
        }

        let Some(refused) = own.or(interpreter) else { return (None, Vec::new()) };
        let earlier = self.last_refused.replace((pid, called.clone()));
        let is_same_search = earlier.is_some_and(|(by, path)| {
            by == pid && path != called && path.file_name() == called.file_name()
        });
        (Some(libc::EACCES), Vec::from_iter((!is_same_search).then(|| report(refused))))
    }

    /// Whether the program that a process has just become must not run. In doubt it must not.
    pub(super) fn judge_running(
        &mut self,
        allowlist: &ExecAllowlist,
        pid: u32,
    ) -> (bool, Vec<Report>) {
        let program = PathBuf::from(format!("/proc/{pid}/exe"));
        let Some((real, is_listed)) = allowlist.look_up(&program) else {
            return (!allowlist.only_observes, Vec::new());
        };
        let is_told = !is_listed && (!allowlist.only_observes || self.is_new(&real));
        (
            !is_listed && !allowlist.only_observes,
            Vec::from_iter(is_told.then(|| report((real.clone(), real)))),
        )
    }

    fn is_new(&mut self, real: &Path) -> bool {
        self.observed.len() < MAX_OBSERVED && self.observed.insert(real.into())
    }
}

fn report((real, called): (PathBuf, PathBuf)) -> Report {
    let [path, called] = [real, called].map(|path| path.to_string_lossy().into_owned());
    Report::Unlisted(UnlistedProgram { path, called })
}

/// What a script's first line names.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    /// The kernel reads no more of that line.
    const MAX_LINE: u64 = 256;
    let start = crate::view::read_start(script, MAX_LINE)?;
    let line = start.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let word = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
    Some(OsString::from_vec(word.into()).into())
}

fn read_path(pid: u32, address: u64) -> Option<PathBuf> {
    let mut bytes = vec![0_u8; MAX_PATH];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: MAX_PATH };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: MAX_PATH };
    // SAFETY: the local buffer is as long as stated. The remote address is only the kernel's to use.
    checked(unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) }).ok()?;
    bytes.truncate(bytes.iter().position(|&byte| byte == 0)?);
    Some(OsString::from_vec(bytes).into())
}

/// A path that leads, for init, where `path` leads for that process.
fn as_seen_by(pid: u32, folder: i32, path: &Path) -> PathBuf {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let own = OWN_PROCESS
        .iter()
        .find_map(|(alias, real)| Some(Path::new(real).join(path.strip_prefix(alias).ok()?)));
    let start = if folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") };
    match own {
        Some(own) => process.join(own),
        None if path.as_os_str().is_empty() => process.join(start),
        None => process.join(start).join(path),
    }
}
