//! What one read of a source gave, and the values in it.

use lazaret_rules::{Scheme, SecretSpec, Source, is_quote};
use tokio::time::Instant;

use super::json::{self, Json};
use super::{Problem, Text, aws, dotenv, private_keys};
use crate::Secret;
use crate::refresh::whole;
use crate::secret::is_blank;
use crate::slot::{Detail, Value};

/// Shorter text would be masked where it is no secret.
const MIN_PASSWORD: usize = 8;
/// Some services take a token in place of the user's name.
const MIN_KEY_AS_USER: usize = 32;

/// A source's whole content.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(super) text: Text,
    /// When the issuer stops honouring it.
    pub(super) expires: Option<Instant>,
}

/// How a secret's text is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Text,
    AwsKeys,
    /// A password, which Vault may lease together with its user.
    DatabasePassword,
    Certificate,
    SshKey,
}

impl Form {
    pub(crate) fn of(spec: &SecretSpec) -> Form {
        match spec {
            _ if spec.signing().is_some() => Form::AwsKeys,
            _ if spec.is_client_certificate() => Form::Certificate,
            _ if spec.is_ssh_key() => Form::SshKey,
            _ if spec.to().iter().any(|it| it.scheme() == Some(Scheme::Postgres)) => {
                Form::DatabasePassword
            }
            _ => Form::Text,
        }
    }
}

impl Reading {
    /// The value for `source`, which is the one that was read or a field of it.
    pub(crate) fn value(&self, name: &str, source: &Source, form: Form) -> Result<Value, Problem> {
        let reading = self.narrowed(source)?;
        let mut value: Value = match form {
            Form::AwsKeys => aws::keys_in(&reading.text)?,
            Form::Certificate => private_keys::certificate(&reading.text)?,
            Form::SshKey => private_keys::ssh_key(&reading.text, source)?,
            Form::DatabasePassword if let Some(leased) = self.leased_login(source) => leased?,
            Form::Text | Form::DatabasePassword => reading.secret(name, source)?.into(),
        };
        // An origin may repeat the password without the user's name.
        if let (Source::Login { .. }, Some((user, password))) = (source, self.text.split_once(':'))
        {
            let halves = [user, password].into_iter().zip([MIN_KEY_AS_USER, MIN_PASSWORD]);
            let keys = halves.filter(|(half, min)| half.len() >= *min);
            value.parts.extend(keys.filter_map(|(half, _)| Secret::new(half).ok()));
        }
        // It may also repeat a header's token without the word before it.
        let token =
            reading.text.strip_prefix("Bearer ").filter(|token| token.len() >= MIN_PASSWORD);
        value.parts.extend(token.and_then(|token| Secret::new(token).ok()));
        let expires = value.expires.into_iter().chain(self.expires).min();
        if expires.is_some_and(|expires| expires <= Instant::now()) {
            return Err(Problem::because("the credentials have already expired"));
        }
        Ok(Value { expires, ..value })
    }

    /// The user and the password of a lease, if Vault has given one.
    fn leased_login(&self, source: &Source) -> Option<Result<Value, Problem>> {
        matches!(whole(source), Source::Vault { .. }).then_some(self.expires?)?;
        let json = Json::parse(self.text.as_bytes()).ok()?;
        let detail = Detail::User(json.string("/username")?.into());
        Some(json.secret("/password").map(|password| Value { detail, ..password.into() }))
    }

    /// The content as one line.
    pub(super) fn secret(&self, name: &str, source: &Source) -> Result<Secret, Problem> {
        match source {
            Source::File(_) if dotenv::assigned(&self.text, name) == Some(name) => {
                Err(Problem::because(format_args!(
                    "the file starts with `{name}=`; read it with `dotenv:PATH#{name}`"
                )))
            }
            Source::File(_) if dotenv::assigned(&self.text, name).is_some() => {
                Err(Problem::because("the file sets a variable; read it with `dotenv:PATH#NAME`"))
            }
            Source::File(_) | Source::Env(_) | Source::Exec(_) if is_quoted(&self.text) => {
                Err(Problem::because(
                    "the value is in quotes, which would be sent with it; remove them, or keep such a value in a dotenv file",
                ))
            }
            Source::Vault { .. } => match Json::parse(self.text.as_bytes())?.as_object() {
                Some(fields) if fields.len() == 1 => {
                    Ok(Secret::new(&json::text(fields.values().next())?)?)
                }
                _ => Err(Problem::because("it has several fields; name one with `#FIELD`")),
            },
            _ => Ok(Secret::new(&self.text)?),
        }
    }

    /// A top-level key, or a JSON pointer, in what `source` held.
    pub(super) fn field_of(&self, source: &Source, field: &str) -> Result<Reading, Problem> {
        let json = match source {
            Source::File(path) => Json::parse_file(path, &self.text)?,
            _ => Json::parse(self.text.as_bytes())?,
        };
        let found = json.get(field).or_else(|| json.pointer(field));
        Ok(Reading { text: json::text(found)?, expires: self.expires })
    }

    fn narrowed(&self, source: &Source) -> Result<Reading, Problem> {
        match source {
            Source::Field { of, field } => self.narrowed(of)?.field_of(of, field),
            _ => Ok(self.clone()),
        }
    }
}

fn is_quoted(text: &str) -> bool {
    let text =
        text.split(" #").next().unwrap_or(text).trim_matches(is_blank).trim_end_matches([',', ';']);
    let inside = text.trim_matches(is_quote);
    // A password may have a quote at one end. A token has none.
    let is_token =
        inside.len() >= 20 && inside.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    text.strip_prefix(is_quote).is_some_and(|rest| rest.ends_with(is_quote))
        || is_token && inside != text
}

impl From<Text> for Reading {
    fn from(text: Text) -> Reading {
        Reading { text, expires: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(json: &str, field: &str) -> Result<String, String> {
        pick_in("key.json", json, field)
    }

    fn pick_in(file: &str, text: &str, field: &str) -> Result<String, String> {
        let source = Source::File(file.into());
        let picked = Reading::from(Text::new(text.into())).field_of(&source, field);
        picked.map(|reading| reading.text.to_string()).map_err(|problem| problem.to_string())
    }

    #[test]
    fn field_is_a_key_or_a_pointer() {
        let json = r#"{"a.b": "dotted", "pin": 12345678, "auth": {"keys": ["first"]}}"#;
        assert_eq!(pick(json, "a.b").unwrap(), "dotted");
        assert_eq!(pick(json, "pin").unwrap(), "12345678");
        assert_eq!(pick(json, "/auth/keys/0").unwrap(), "first");
        assert_eq!(pick(json, "auth").unwrap(), r#"{"keys":["first"]}"#);
    }

    #[test]
    fn toml_is_read_by_the_files_name() {
        let text = "top = 'one' # note\r\n[registries.corp]\r\ntoken = \"Bearer two\"\r\n";
        assert_eq!(pick_in("a.toml", text, "top").unwrap(), "one");
        assert_eq!(pick_in("a.toml", text, "/registries/corp/token").unwrap(), "Bearer two");
        assert_eq!(pick_in("a.toml", "\na = canary", "a").unwrap_err(), "it is not TOML (line 2)");
    }

    #[test]
    fn password_of_a_login_is_masked_by_itself() {
        let of = Box::new(Source::Env("INDEX".into()));
        let source = Source::Login { of, url: "https://index.example.com".into() };
        let value =
            Reading::from(Text::new("me:long-password".into())).value("A", &source, Form::Text);
        let parts = value.unwrap().parts;
        assert!(parts.iter().map(Secret::text).eq(["me:long-password", "long-password"]));
    }

    #[test]
    fn errors_do_not_quote_the_document() {
        assert_eq!(pick(r#"{"a": "canary"}"#, "b").unwrap_err(), "it has no such field");
        assert_eq!(pick(r#"{"a": null}"#, "a").unwrap_err(), "it has no such field");
        assert_eq!(pick("canary", "a").unwrap_err(), "it is not JSON (line 1, column 1)");
    }
}
