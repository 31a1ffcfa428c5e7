//! Values of many lines: certificates with their keys, and SSH keys.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use lazaret_net::ClientCertificate;
use lazaret_rules::Source;

use super::json::{self, Json};
use super::{Problem, Text};
use crate::slot::{Detail, Value};
use crate::{Secret, SshKey};

pub(super) fn certificate(text: &str) -> Result<Value, Problem> {
    let certificate = client_certificate(text)?;
    let expires = jiff::Timestamp::from_second(certificate.expires()).ok();
    let expires = expires.map(|end| json::instant(&end.to_string())).transpose()?;
    Ok(Value { expires, ..named_by_digest(text, Detail::Certificate(certificate))? })
}

pub(super) fn client_certificate(text: &str) -> Result<ClientCertificate, Problem> {
    let pem = pem_in(text);
    if !pem.contains("PRIVATE KEY-----") {
        return Err(Problem::because(
            "it holds no private key; put the key and the certificate together, in PEM",
        ));
    }
    if pem.contains("ENCRYPTED PRIVATE") || pem.contains("Proc-Type:") {
        return Err(Problem::because("its key has a passphrase; remove that with `openssl pkey`"));
    }
    ClientCertificate::from_pem(&pem).map_err(Problem::because)
}

pub(super) fn ssh_key(text: &str, source: &Source) -> Result<Value, Problem> {
    let key = match source {
        Source::SshAgent(_) => SshKey::in_agent(text)?,
        _ => SshKey::read(&pem_in(text))?,
    };
    named_by_digest(text, Detail::SshKey(Arc::new(key)))
}

fn named_by_digest(text: &str, detail: Detail) -> Result<Value, Problem> {
    Ok(Value { detail, ..Secret::new(&hex::encode(digest(&SHA256, text.as_bytes())))?.into() })
}

/// The text itself or, as a secret manager keeps the halves in fields of their own, all PEM in its JSON.
fn pem_in(text: &str) -> Text {
    let json = Json::parse(text.as_bytes()).unwrap_or_default();
    let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
    let texts = fields.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    let texts = texts.filter_map(|it| it.as_str()).chain((!json.is_object()).then_some(text));
    let mut pem = Text::new(String::with_capacity(2 * text.len() + 1));
    for text in texts {
        let mut is_in_block = false;
        for part in text.split("-----") {
            if part.starts_with("BEGIN ") || part.starts_with("END ") {
                is_in_block = part.starts_with("BEGIN ");
                pem.extend(["-----", part, "-----\n"]);
            } else if is_in_block {
                // A variable or a secret manager may have turned the line ends into blanks, or into `\n`.
                let lines = part.split("\\n").flat_map(|it| it.split("\\r"));
                let lines = lines.flat_map(|it| it.split(crate::secret::is_blank));
                pem.extend(lines.filter(|it| !it.is_empty()).flat_map(|line| [line, "\n"]));
            }
        }
    }
    Text::new(pem.trim_end().into())
}
