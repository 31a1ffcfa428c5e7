//! The flags that describe a pod's sidecar, which `inject` and `webhook` share.

use lazaret_kubernetes::{Options, SecretKeyRef};

#[derive(clap::Args)]
pub(crate) struct SidecarFlags {
    /// Lazaret's image, as the cluster pulls it
    #[arg(long, env = "LAZARET_IMAGE", value_name = "IMAGE", value_parser = image)]
    image: String,

    /// Give the sidecar one value of a Kubernetes Secret; KEY is NAME unless given
    #[arg(long = "secret", value_name = "NAME=SECRET[/KEY]", value_parser = lazaret_kubernetes::parse_secret)]
    secrets: Vec<(String, SecretKeyRef)>,

    /// Set a variable in the sidecar, such as VAULT_ADDR
    #[arg(long = "env", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, String)>,

    /// The user id for containers that have no runAsUser
    #[arg(long, value_name = "UID")]
    agent_uid: Option<u32>,
}

impl From<SidecarFlags> for Options {
    fn from(SidecarFlags { image, secrets, variables, agent_uid }: SidecarFlags) -> Self {
        Self { image, secrets, variables, agent_uid, only: Vec::new() }
    }
}

fn image(text: &str) -> Result<String, &'static str> {
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [image] => Ok(image.to_owned()),
        _ => Err("expected an image such as registry.example.com/lazaret:0.1.0"),
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    pair.map(|(name, value)| (name.trim().into(), value.into())).ok_or("expected NAME=VALUE")
}
