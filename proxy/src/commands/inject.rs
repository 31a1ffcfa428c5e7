//! `lazaret inject`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use lazaret_kubernetes::{Comments, Options, PodPolicy};
use lazaret_rules::{decode_text, yaml_writer};
use serde_json::Value;

use crate::flags::{AttributeFlags, Shared};
use crate::report;
use crate::sidecar_flags::SidecarFlags;

const MAX_MANIFEST_BYTES: u64 = 32 << 20;

/// Add the sidecar to the pods of a Kubernetes manifest, and print the result
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The manifests, in YAML or JSON; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    manifests: Vec<PathBuf>,

    #[command(flatten)]
    sidecar: SidecarFlags,

    /// The pods' task; needed where the policy has several
    #[arg(long, value_name = "NAME")]
    task: Option<String>,

    #[command(flatten)]
    attributes: AttributeFlags,

    /// Change only the workloads with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,

    #[command(flatten)]
    shared: Shared,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let attributes = args.attributes.values()?;
    let policy = PodPolicy::load(args.shared.policy_path(), args.task.as_deref())?
        .with_values(attributes.params, attributes.labels);
    let (mut objects, mut comments) = (Vec::new(), Comments::default());
    for path in &args.manifests {
        objects.extend(
            read(path, &mut comments).with_context(|| format!("cannot read {}", path.display()))?,
        );
    }
    let options = Options { only: args.only, ..args.sidecar.into() };
    let warn = |warning: &str| report::line(format_args!("warning: {warning}"));
    let injected = lazaret_kubernetes::inject(objects, &policy, &options, warn)?;
    // Nothing is printed until every pod is done: the reader is usually `kubectl apply`.
    if comments.leave_out_near_keys(&policy) > 0 {
        warn("comments on a key's variable are left out, since they may hold a key");
    }
    let plain = yaml_writer::documents(&injected);
    let commented = comments.add_to(&plain).unwrap_or_else(|| {
        warn("the comments cannot be kept");
        plain
    });
    report::result(commented)?;
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path, comments: &mut Comments) -> anyhow::Result<Vec<Value>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_MANIFEST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_MANIFEST_BYTES, "it is larger than 32 MiB");
    let text = decode_text(&bytes)?;
    comments.read(&text);
    lazaret_kubernetes::read_manifest(&text)
}
