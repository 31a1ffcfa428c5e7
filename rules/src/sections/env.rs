//! A task's, a tool's or a preset's `env`.

use std::collections::HashSet;

use crate::Origin;
use crate::error::{PolicyError, Result};
use crate::yaml::{Node, Shape};

pub(super) const SHAPE: Shape = Shape::Named(&Shape::Scalar);

pub(super) const FLAG: &str = "--env";

#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) value: String,
    pub(super) origin: Origin,
}

pub(super) fn read(entries: &[(Node, Node)]) -> Result<Vec<Variable>> {
    let variables = entries.iter().map(|(key, node)| {
        let value = node.verbatim()?.to_owned();
        if value.contains('\0') {
            return Err(node.error("a variable cannot hold a NUL character"));
        }
        Ok(Variable { name: key.parse(variable_name)?, value, origin: key.origin().clone() })
    });
    variables.collect()
}

/// A tool's variables over its task's. A flag wins over both.
pub(super) fn overlaid(tasks: &[Variable], mut own: Vec<Variable>) -> Vec<Variable> {
    let flags: Vec<_> = tasks.iter().filter(|it| it.origin.document() == FLAG).collect();
    own.retain(|variable| flags.iter().all(|flag| flag.name != variable.name));
    let names: HashSet<_> = own.iter().map(|variable| variable.name.clone()).collect();
    tasks.iter().filter(|it| !names.contains(&it.name)).cloned().chain(own).collect()
}

/// Checks that a shell could export this name.
pub(super) fn variable_name(name: &str) -> Result<String> {
    if is_variable_name(name) {
        return Ok(name.into());
    }
    // `NAME=value` is the usual slip, and the value may be a key.
    let shown = name.split_inclusive('=').next().unwrap_or_default();
    Err(PolicyError::new(format!("`{shown}` cannot be the name of a variable"))
        .help("use letters, digits and `_`, and do not start with a digit"))
}

pub(super) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
