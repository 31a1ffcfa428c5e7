//! What a caller may choose for one command of a tool: its folder, and its variables.

use std::fmt;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::Tool;
use super::arguments::real_folders;
use super::command::excerpt;

/// An entry of a tool's `variables`. It prints as its name, with what its value must match.
#[derive(Debug)]
pub struct CallVariable {
    pub(crate) name: String,
    /// As written, and anchored at both ends.
    pub(crate) pattern: Option<(String, Regex)>,
}

impl Tool {
    /// The folders in or below which a call may start.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The variables that a call may set.
    pub fn variables(&self) -> &[CallVariable] {
        &self.variables
    }

    /// The real path of the folder that a call names. The error is a clause.
    pub fn admit_folder(&self, folder: &Path, working_folder: &Path) -> Result<PathBuf, String> {
        let shown = excerpt(folder.as_os_str());
        let inner = |top: PathBuf| {
            let real = top.join(folder).canonicalize().ok()?;
            (real.is_dir() && real.starts_with(&top)).then(|| (real == top, real))
        };
        let found = working_folder.canonicalize().ok().and_then(inner);
        let (is_top, real) =
            found.ok_or_else(|| format!("the working folder has no folder `{shown}`"))?;
        // A command's fixed words can be paths, which would lead elsewhere from another folder.
        let is_listed = |listed: &PathBuf| real.starts_with(listed);
        match is_top || real_folders(&self.folders, working_folder).iter().any(is_listed) {
            true => Ok(real),
            false => {
                Err(self.unlisted(&shown, "folders", self.folders.iter().map(|it| it.display())))
            }
        }
    }

    /// Checks a variable that a call sets. The error is a clause, which never quotes the value.
    pub fn admit_variable(&self, name: &str, value: &str) -> Result<(), String> {
        let Some(listed) = self.variables.iter().find(|listed| listed.name == name) else {
            let name = excerpt(name.split('=').next().unwrap_or_default().as_ref());
            return Err(self.unlisted(&name, "variables", self.variables.iter()));
        };
        match &listed.pattern {
            Some((text, pattern)) if !pattern.is_match(value) => {
                Err(format!("tool {} allows only a `{name}` that matches {text}", self.name))
            }
            _ => Ok(()),
        }
    }

    fn unlisted(
        &self,
        name: &str,
        key: &str,
        listed: impl Iterator<Item = impl ToString>,
    ) -> String {
        let listed = Vec::from_iter(listed.map(|it| it.to_string())).join(", ");
        let listed = if listed.is_empty() { "none" } else { &listed };
        format!("tool {} does not list `{name}` under `{key}`; it lists {listed}", self.name)
    }
}

impl CallVariable {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this surely admits all that `other` does.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let text = |it: &Self| it.pattern.as_ref().map(|(text, _)| text.clone());
        self.name == other.name && (self.pattern.is_none() || text(self) == text(other))
    }
}

impl fmt::Display for CallVariable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.pattern.iter().try_for_each(|(text, _)| write!(f, " (matching {text})"))
    }
}
