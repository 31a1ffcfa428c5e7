//! A task's `isolation`.

use crate::error::Result;
use crate::yaml::{Node, Shape};

pub(super) const SHAPE: Shape = Shape::OneOf(&["namespaces", "gvisor"]);

/// What stands between a command and the host's kernel, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Isolation {
    /// The host's kernel, with namespaces and seccomp.
    #[default]
    Namespaces,
    /// gVisor's kernel, inside those.
    Gvisor,
}

pub(super) fn read(node: &Node) -> Result<Isolation> {
    node.choice(&[("namespaces", Isolation::Namespaces), ("gvisor", Isolation::Gvisor)])
}
