//! Puts a policy in place, and never loses the one that was there.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use lazaret_rules::printable;
use tempfile::NamedTempFile;

use crate::report;
use crate::trusted::confirm;

pub(crate) struct PolicyOutput {
    named: PathBuf,
    /// Where a symbolic link leads, so that the link stays one.
    real: PathBuf,
}

impl PolicyOutput {
    /// Fails now if the folder cannot be written.
    pub(crate) fn prepare(path: &Path) -> anyhow::Result<Self> {
        let prepare = || {
            let real = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let output = Self { named: path.into(), real };
            output.draft().map(|_| output)
        };
        prepare().with_context(|| format!("cannot write {}", shown(path)))
    }

    /// What the paths inside the policy are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.named.parent().unwrap_or(Path::new(""))
    }

    /// Writes it where there is nothing of the user's.
    pub(crate) fn create(&self, text: &str) -> anyhow::Result<()> {
        self.write(&self.real, text)?;
        let name = shown(&self.named);
        Ok(report::result(format_args!("Wrote {name}. Read it, then run `lazaret trust`.\n"))?)
    }

    /// Whether the policy is now in place. With no consent, here or on a terminal, it goes beside.
    pub(crate) fn replace(&self, text: &str, has_consent: bool) -> anyhow::Result<bool> {
        let name = shown(&self.named);
        let may_replace =
            has_consent || io::stdin().is_terminal() && confirm(&format!("Replace {name}?"))?;
        let beside = self.real.with_added_extension(if may_replace { "bak" } else { "new" });
        if may_replace {
            fs::copy(&self.real, &beside)
                .with_context(|| format!("cannot write {}", shown(&beside)))?;
        }
        self.write(if may_replace { &self.real } else { &beside }, text)?;
        let beside = shown(Path::new(beside.file_name().unwrap_or_default()));
        report::result(match may_replace {
            true => format!("Replaced {name}. The old one is beside it, as {beside}.\n"),
            false => format!(
                "{name} is unchanged. The new one is beside it, as {beside}: read it, then rename it.\n"
            ),
        })?;
        Ok(may_replace)
    }

    /// In one step, since a running proxy may be watching the file.
    fn write(&self, path: &Path, text: &str) -> anyhow::Result<()> {
        let write = || -> io::Result<()> {
            let mut draft = self.draft()?;
            draft.write_all(text.as_bytes())?;
            if let Ok(old) = self.real.metadata() {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.as_file().sync_all()?;
            draft.persist(path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", shown(path)))
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.real.parent().unwrap_or(&self.real);
        tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))
    }
}

pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}
