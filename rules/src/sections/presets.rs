//! The policy's `presets`, and the built-in ones beside them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grants::{self, Grants};
use super::secrets::{self, Secrets};
use super::withheld::{self, Withheld};
use super::{POLICY, Reader, content, env, git};
use crate::base_url::Provider;
use crate::error::{PolicyError, Result};
use crate::yaml::{self, Fields, Key, Node, Section, Shape};
use crate::{Origin, SecretSpec, Source, builtin};

pub(super) const SHAPE: Shape = Shape::Named(&Shape::Section(&PRESET));

const PRESET: Section = Section {
    keys: &[
        grants::ALLOW,
        grants::DENY,
        grants::SECRETS,
        content::API,
        Key::optional("git", git::SHAPE, "A code host at which git uses the preset's secret."),
        Key::optional("env", env::SHAPE, "Variables for the sandbox, unless its task sets them."),
        Key::optional(
            "withhold",
            withheld::SHAPE,
            "For each host or path, the JSON fields to empty in its responses.",
        ),
    ],
};

const MAX_PRESETS: usize = 1000;

/// The presets and secrets that a task can name.
pub(super) struct Catalog<'a> {
    pub(super) secrets: &'a Secrets,
    /// The file's presets, and the built-in ones that were asked for so far.
    pub(super) presets: BTreeMap<String, Arc<Grants>>,
}

pub(super) fn read<'a>(
    entries: &[(Node, Node)],
    secrets: &'a Secrets,
    reader: &mut Reader,
) -> Result<Catalog<'a>> {
    let mut catalog = Catalog { secrets, presets: BTreeMap::new() };
    for (key, node) in entries {
        let name = super::name_of(key, "preset", "-_.:/@")?;
        if matches!(builtin::find(name), Ok(Some(_))) {
            reader.warn(key.origin(), format!("this preset replaces the built-in `{name}`"));
        }
        let fields = node.fields(&PRESET)?;
        let granted = fields.each("secrets", |node| secrets::find(secrets, node))?;
        catalog.keep(key, read_preset(&fields, granted, reader)?)?;
    }
    Ok(catalog)
}

impl Catalog<'_> {
    /// The preset that `node` names.
    pub(super) fn preset(&mut self, node: &Node, reader: &mut Reader) -> Result<Arc<Grants>> {
        let name = node.text()?;
        if let Some(preset) = self.presets.get(name) {
            return Ok(preset.clone());
        }
        let Some(text) = node.parse(builtin::find)? else {
            let own = self.presets.keys().map(String::as_str);
            let mut known: Vec<_> = own.chain(builtin::builtin_preset_names()).collect();
            known.sort_unstable();
            known.dedup();
            return Err(PolicyError::unknown("preset", name, known).at(node.origin()));
        };
        builtin::doubt(name).into_iter().for_each(|doubt| reader.warn(node.origin(), doubt));
        let preset = self.read_builtin(name, &text, reader)?;
        self.keep(node, preset)
    }

    fn read_builtin(&self, name: &str, text: &str, reader: &mut Reader) -> Result<Grants> {
        let root = yaml::load(text, &Origin::builtin(name))?;
        let document = root.fields(&POLICY)?;
        let [(_, preset)] = document.entries("presets")? else {
            return Err(root.error("a built-in preset's text must define one preset"));
        };
        let fields = preset.fields(&PRESET)?;
        let usual = secrets::read(document.entries("secrets")?, reader)?;
        let usual = fields.each("secrets", |node| secrets::find(&usual, node))?;
        let preset = read_preset(&fields, self.in_place_of(&usual, reader), reader)?;
        let env = preset.env().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Grants { provider: Provider::of(name, usual, env).map(Arc::new), ..preset })
    }

    /// The variables are alternatives: once the user defines one, the rest would only add keys.
    fn in_place_of(&self, usual: &[Arc<SecretSpec>], reader: &Reader) -> Vec<Arc<SecretSpec>> {
        let defined = |secret: &Arc<SecretSpec>| self.secrets.get(&**secret.name());
        let main = usual.iter().filter(|secret| !builtin::is_lesser_key(secret));
        let own: Vec<_> = main.filter_map(defined).cloned().collect();
        let keys = reader.judges.values().filter_map(|judge| judge.key.as_ref());
        let sources = self.secrets.values().map(|secret| secret.source()).chain(keys);
        let is_read_elsewhere = |secret: &SecretSpec| {
            sources.clone().flat_map(Source::parts).any(|part| part == secret.source())
        };
        let is_free = |secret: &&Arc<SecretSpec>| {
            defined(secret).is_none()
                && !(builtin::is_lesser_key(secret) && is_read_elsewhere(secret))
        };
        match own.is_empty() {
            true => usual.iter().filter(is_free).cloned().collect(),
            false => own,
        }
    }

    fn keep(&mut self, name: &Node, preset: Grants) -> Result<Arc<Grants>> {
        if self.presets.len() == MAX_PRESETS {
            return Err(name.error(format!("a policy has at most {MAX_PRESETS} presets")));
        }
        let preset = Arc::new(preset);
        self.presets.insert(name.text()?.into(), preset.clone());
        Ok(preset)
    }
}

fn read_preset(
    fields: &Fields<'_>,
    secrets: Vec<Arc<SecretSpec>>,
    reader: &mut Reader,
) -> Result<Grants> {
    let git_hosts = fields.read("git", |node| git::read(node, &secrets))?.unwrap_or_default();
    let env = env::read(fields.entries("env")?)?;
    let withheld = Withheld::read(fields.entries("withhold")?)?;
    let mut grants = Grants::read(fields, secrets, reader)?;
    if let Some(api) = fields.read("api", content::read_api)? {
        let rules = grants.allow.iter_mut().filter_map(Arc::get_mut);
        rules.filter(|rule| rule.is_http()).for_each(|rule| rule.default_api(api));
    }
    Ok(Grants { git_hosts, env, withheld, ..grants })
}
