//! AWS: the credential chain, and Secrets Manager.

mod chain;
mod files;
mod ini;
mod machine;
mod profile;
mod service;
mod sts;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::json;
use tokio::time::Instant;
use zeroize::Zeroizing;

pub use self::files::ProfileFiles;
use self::profile::Settings;
use self::service::Service;
use super::call::Request;
use super::json::{self, Json};
use super::{Problem, Reading, Stores, Text};
use crate::Secret;
use crate::sigv4::Keys;
use crate::slot::Value;

/// Temporary credentials are not reused this close to their end.
const MARGIN: Duration = Duration::from_secs(300);

const WRONG_SIGNATURE: &str =
    "the signature is wrong; check the secret key and this machine's clock";

/// AWS's error codes, and what they mean.
const CAUSES: &[(&str, &str)] = &[
    ("DecryptionFailure", "its KMS key cannot decrypt it"),
    (
        "InvalidRequestException",
        "the secret is scheduled for deletion, or in another state that cannot be read",
    ),
    ("ExpiredToken", "the credentials have expired"),
    ("InvalidIdentityToken", "the web identity token is not accepted"),
    ("UnrecognizedClient", "it does not know the access key"),
    ("InvalidClientTokenId", "it does not know the access key"),
    ("InvalidSignature", WRONG_SIGNATURE),
    ("SignatureDoesNotMatch", WRONG_SIGNATURE),
    ("AccessDenied", "access is denied; check the IAM, resource and KMS policies"),
    ("Throttling", "its rate limit is reached"),
];

/// Temporary credentials, so that many secrets cost one visit to the chain.
pub(super) type Cache = tokio::sync::Mutex<Option<Value>>;

/// The current version of a secret in Secrets Manager.
pub(super) async fn secret(stores: &Stores, id: &str) -> Result<Reading, Problem> {
    let settings = Settings::load(None).await?;
    let region = match id.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2)) {
        Some(region) => Some(region.to_owned()),
        None => settings.region(),
    };
    let region = region
        .ok_or_else(|| Problem::because("no region is named; set AWS_REGION, or use the ARN"))?;
    let request = Request::new(Method::POST, "")
        .header("x-amz-target", b"secretsmanager.GetSecretValue")?
        .body("application/x-amz-json-1.1", json!({"SecretId": id}).to_string().into_bytes());
    let keys = own_keys(stores, &region).await?;
    let answer =
        Service::SecretsManager.send(stores, &settings, &region, request, Some(&keys)).await?;
    if !answer.status.is_success() {
        if answer.mentions("ResourceNotFoundException") {
            return Err(Problem::Absent("there is no such secret in this account and region"));
        }
        *stores.aws.lock().await = None;
    }
    let json = answer.or_explain("Secrets Manager", CAUSES)?.json()?;
    let Some(binary) = json.string("/SecretBinary") else {
        return Ok(json::text(json.get("SecretString"))?.into());
    };
    let bytes = Zeroizing::new(BASE64_STANDARD.decode(binary).map_err(|_| Problem::NotText)?);
    Ok(Text::new(lazaret_rules::decode_text(&bytes).map_err(|_| Problem::NotText)?.into_owned())
        .into())
}

/// The chain's credentials, as the JSON that [`keys_in`] reads.
pub(super) async fn credentials(
    stores: &Stores,
    profile: Option<&str>,
) -> Result<Reading, Problem> {
    let value = chain::find(stores, profile, "us-east-1").await?;
    let Keys { id, secret, session } = Keys::of(&value).ok_or_else(incomplete)?;
    let json = Json(json!({
        "AccessKeyId": id.text(),
        "SecretAccessKey": secret.text(),
        "SessionToken": session.map(Secret::text),
    }));
    Ok(Reading { text: Text::new(json.to_string()), expires: value.expires })
}

/// Keys as the AWS CLI, the metadata services and Vault's AWS engine write them.
pub(super) fn keys_in(text: &str) -> Result<Value, Problem> {
    let json = Json::parse(text.as_bytes()).map_err(|_| Problem::because("AWS keys must be JSON; for the usual variables and files, write `from: aws-credentials`"))?;
    let find = |names: &[&str]| {
        let pointers =
            names.iter().flat_map(|name| [format!("/{name}"), format!("/Credentials/{name}")]);
        pointers.into_iter().find_map(|pointer| json.string(&pointer))
    };
    keys(
        find(&["AccessKeyId", "access_key", "aws_access_key_id", "AWS_ACCESS_KEY_ID"]),
        find(&["SecretAccessKey", "secret_key", "aws_secret_access_key", "AWS_SECRET_ACCESS_KEY"]),
        find(&[
            "SessionToken",
            "Token",
            "session_token",
            "security_token",
            "aws_session_token",
            "AWS_SESSION_TOKEN",
        ]),
        find(&["Expiration"]),
    )
}

fn keys(
    id: Option<&str>,
    secret: Option<&str>,
    session: Option<&str>,
    expiry: Option<&str>,
) -> Result<Value, Problem> {
    let (id, secret) = id.zip(secret).ok_or_else(incomplete)?;
    let session = session.map(Secret::new).transpose()?;
    let parts = Keys::parts(Secret::new(id)?, Secret::new(secret)?, session);
    Ok(Value { detail: Default::default(), parts, expires: expiry.map(json::instant).transpose()? })
}

fn incomplete() -> Problem {
    Problem::because("signing needs both an AccessKeyId and a SecretAccessKey")
}

async fn own_keys(stores: &Stores, region: &str) -> Result<Value, Problem> {
    let mut cached = stores.aws.lock().await;
    match &*cached {
        Some(keys) if keys.expires.is_some_and(|end| end > Instant::now() + MARGIN) => {
            Ok(keys.clone())
        }
        _ => Ok(cached.insert(chain::find(stores, None, region).await?).clone()),
    }
}
