//! The policy and its CA files, and the two ways in which they reach a sidecar.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use lazaret_rules::{Policy, PolicyFile, Source, decode_text};
use serde_json::{Map, Value, json};

use crate::annotations;
use crate::workload::Workload;

/// The policy's name in the sidecar.
pub(crate) const FILE_NAME: &str = "lazaret.yaml";
/// What Kubernetes lets a ConfigMap hold.
pub(crate) const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;

/// A valid policy, and the public files that go with it.
pub(crate) struct PolicyFiles {
    pub(crate) policy: Policy,
    folder: PathBuf,
    /// The policy comes first.
    files: Vec<PublicFile>,
}

struct PublicFile {
    key: String,
    /// Relative to the policy's folder.
    path: String,
    text: String,
}

impl PolicyFiles {
    pub(crate) fn load(path: &Path) -> anyhow::Result<Arc<Self>> {
        let file = PolicyFile::read(path)?;
        let policy = Policy::from_file(&file)?;
        let folder = file.absolute_path().with_file_name("");

        let text = file.text().to_owned();
        let mut files = vec![PublicFile { key: FILE_NAME.into(), path: FILE_NAME.into(), text }];
        let parts = policy.sources().flat_map(Source::parts);
        let vaults = parts.filter_map(|part| match part {
            Source::Vault { server, .. } => server.ca_file.as_ref(),
            _ => None,
        });
        let roots: BTreeSet<_> = policy.upstream().ca_files.iter().chain(vaults).collect();
        for (number, roots) in (1..).zip(roots) {
            let path = relative(roots, &folder)?;
            let text = public_text(roots).with_context(|| format!("cannot ship {path}"))?;
            files.push(PublicFile { key: format!("roots-{number}.pem"), path, text });
        }
        for (number, hosts) in (1..).zip(BTreeSet::from_iter(policy.known_hosts())) {
            let path = relative(hosts, &folder)?;
            let text = public_text(hosts).with_context(|| format!("cannot ship {path}"))?;
            files.push(PublicFile { key: format!("known-hosts-{number}"), path, text });
        }
        Ok(Arc::new(Self { policy, folder, files }))
    }

    pub(crate) fn size(&self) -> usize {
        self.files.iter().map(|file| file.text.len()).sum()
    }

    pub(crate) fn ca_files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().skip(1).map(|file| self.folder.join(&file.path))
    }

    /// Tells one policy with its files from another.
    pub(crate) fn version(&self) -> String {
        let files = self.files.iter().flat_map(|file| [&*file.path, &file.text]);
        hex::encode(&digest(&SHA256, Vec::from_iter(files).join("\0").as_bytes()).as_ref()[..5])
    }

    /// Where the sidecar expects a file that the policy names, from the policy's folder.
    pub(crate) fn place_of(&self, file: &Path) -> anyhow::Result<String> {
        relative(file, &self.folder)
    }

    pub(crate) fn config_map(&self, workload: &Workload<'_>) -> Value {
        let mut metadata = json!({"name": workload.config_map});
        if let Some(namespace) = &workload.namespace {
            metadata["namespace"] = json!(namespace);
        }
        let data = self.files.iter().map(|file| (file.key.clone(), json!(file.text)));
        let data: Map<_, _> = data.collect();
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    }

    /// The source of a projected volume that lays the files out as they are here.
    pub(crate) fn projection_of_config_map(&self, config_map: &str) -> Value {
        let items = self.files.iter().map(|file| json!({"key": file.key, "path": file.path}));
        json!({"configMap": {"name": config_map, "items": items.collect::<Value>()}})
    }

    /// Has the pod carry the files, in place of any earlier ones, so that its namespace needs nothing.
    pub(crate) fn put_in_annotations(&self, notes: &mut Map<String, Value>) {
        notes.retain(|name, _| !name.starts_with(annotations::FILE));
        notes.extend(self.files.iter().map(|file| (file.annotation(), json!(file.text))));
    }

    /// As [`Self::projection_of_config_map`], from those annotations.
    pub(crate) fn projection_of_annotations(&self) -> Value {
        let items = self.files.iter().map(|it| annotations::as_file(&it.annotation(), &it.path));
        json!({"downwardAPI": {"items": items.collect::<Value>()}})
    }
}

impl PublicFile {
    fn annotation(&self) -> String {
        format!("{}{}", annotations::FILE, self.key)
    }
}

fn relative(file: &Path, folder: &Path) -> anyhow::Result<String> {
    let names = file.strip_prefix(folder).ok().and_then(|below| {
        let names = below.components().map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        names.collect::<Option<Vec<_>>>()
    });
    names.map(|names| names.join("/")).with_context(|| {
        format!(
            "the policy names {}, which the sidecar will not have\n\
             help: use a relative path inside the policy's folder",
            file.display()
        )
    })
}

fn public_text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(2 * MAX_CONFIG_MAP_BYTES as u64).read_to_end(&mut bytes)?;
    let text = decode_text(&bytes)?;
    ensure!(
        !text.contains("PRIVATE KEY"),
        "it holds a private key, and the policy's files are no secret"
    );
    Ok(text.into_owned())
}
