//! What a view needs to run its programs on gVisor.

use std::path::PathBuf;

use super::{Mount, View};
use crate::error::{Result, Step};
use crate::{Error, resolve_planned};

/// gVisor has a `/dev` of its own, so its programs cannot see this.
pub(crate) const FOLDER: &str = "/dev/gvisor";
pub(crate) const RUNSC: &str = "/dev/gvisor/runsc";
/// It needs a path that gVisor sees: a static program does not start without one.
pub(crate) const GUEST: &str = "/run/lazaret/guest";

impl View {
    /// Has every sandbox with this view run its program on gVisor: the first `runsc` on
    /// `search_path` that no such sandbox can change.
    pub fn use_gvisor(&mut self, search_path: &[PathBuf]) -> Result<()> {
        let usual = ["/usr/local/sbin", "/usr/local/bin", "/usr/bin"].map(PathBuf::from);
        let runsc = self.find_program("runsc".as_ref(), &[search_path, &usual].concat()).ok_or_else(|| {
            Error::Unsafe("gVisor is not installed: there is no `runsc` on PATH, outside the \
                sandbox's own folders\n\
                help: install runsc from July 2024 or later, as with `apt install runsc` on Debian 13".into())
        })?;
        let guest = std::env::current_exe().step("find this program's file")?;
        self.layout.set(FOLDER, Mount::Small);
        self.layout.set(RUNSC, Mount::Program(resolve_planned(&runsc).into()));
        self.layout.set(GUEST, Mount::Program(guest.into()));
        Ok(())
    }

    pub(crate) fn uses_gvisor(&self) -> bool {
        self.layout.get(RUNSC.as_ref()).is_some()
    }
}
