//! Caps on the sum of several sandboxes.

use std::sync::Arc;

use crate::error::Result;
use crate::keeper::{self, Keeper};
use crate::stage::{HOLDER_MARKER, Parent};
use crate::{Caps, Error, View};

/// Cgroups that bound the memory, CPU and processes of all sandboxes made in them together.
pub struct SharedCaps {
    caps: Caps,
    _holder: Keeper,
    pub(crate) parents: Vec<Parent>,
    /// The kernel lets a user move a process only within what systemd has delegated.
    pub(crate) is_in_scope: bool,
}

impl SharedCaps {
    /// Gives `earlier` if it has these caps, and none where no cap needs a cgroup under this view.
    pub fn get(earlier: Option<Arc<Self>>, caps: Caps, view: &View) -> Result<Option<Arc<Self>>> {
        let Caps { memory, cpu, pids, .. } = caps.for_cgroups(view.uses_gvisor());
        let caps = Caps { memory, cpu, pids, ..Caps::default() };
        match earlier.filter(|it| it.caps == caps) {
            None if caps.in_cgroups().next().is_some() => {
                let create = |holder, is_in_scope| Self::create(holder, caps, is_in_scope);
                keeper::with_cgroup(HOLDER_MARKER, Keeper::plain(HOLDER_MARKER)?, create)
                    .map(|it| Some(it.into()))
            }
            same => Ok(same),
        }
    }

    fn create(holder: Keeper, caps: Caps, is_in_scope: bool) -> Result<Self> {
        let channel = &holder.channel;
        let answer = channel.send(&caps, &[]).and_then(|()| channel.receive::<Result<_>>());
        let parents = answer.map_err(|_| Error::Vanished)?.0?;
        Ok(Self { caps, _holder: holder, parents, is_in_scope })
    }
}
