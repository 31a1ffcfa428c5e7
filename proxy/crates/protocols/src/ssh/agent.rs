//! The agent's protocol, with OpenSSH's binding of a connection to a session.

use aws_lc_rs::digest::{SHA512, digest};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::wire::{Fields, strings};
use crate::{Result, Unreadable};

/// The longest message, without its length. A commit has to fit.
pub const MAX_MESSAGE: usize = 1 << 20;
/// The answer to whatever is refused.
pub const FAILURE: u8 = 5;
/// The answer to a binding that is accepted.
pub const SUCCESS: u8 = 6;
/// Asks for the public keys.
pub const LIST_KEYS: u8 = 11;
/// The flag that asks an RSA key for SHA-256.
pub const RSA_SHA256: u32 = 2;
/// The same for SHA-512.
pub const RSA_SHA512: u32 = 4;

const KEYS: u8 = 12;
const SIGN: u8 = 13;
const SIGNATURE: u8 = 14;
const EXTENSION: u8 = 27;
const BIND_SESSION: &[u8] = b"session-bind@openssh.com";
/// Lazaret's own. A plain request has only a digest, which could as well be a tag's.
const SIGN_COMMIT: &[u8] = b"sign-commit@lazaret";
const USERAUTH_REQUEST: u8 = 50;
const HOST_BOUND: &[u8] = b"publickey-hostbound-v00@openssh.com";
const SIGNATURE_MARK: &[u8] = b"SSHSIG";

/// What a client asks.
#[derive(Debug, PartialEq)]
pub enum Request<'a> {
    /// For the public keys.
    ListKeys,
    /// That this connection serves one session.
    Bind(Binding),
    /// For a signature, with these flags.
    Sign {
        /// The public key.
        key: &'a [u8],
        /// What is to be signed.
        data: &'a [u8],
        /// They choose RSA's digest.
        flags: u32,
    },
    /// For the [signature](armoured) of this commit, by the key that signs those.
    SignCommit(&'a [u8]),
    /// Anything else, such as adding a key.
    Other,
}

/// A server's proof that it takes part in a session.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// The server's key, or its certificate.
    pub host_key: Vec<u8>,
    /// Whether the client hands the connection on to that server.
    pub is_forwarding: bool,
    session: Vec<u8>,
    signature: Vec<u8>,
}

impl<'a> Request<'a> {
    /// Reads a message, without its length.
    pub fn read(message: &'a [u8]) -> Result<Self> {
        let mut fields = Fields(message);
        let request = match fields.byte()? {
            LIST_KEYS => Self::ListKeys,
            SIGN => Self::Sign {
                key: fields.string()?,
                data: fields.string()?,
                flags: fields.number()?,
            },
            EXTENSION => match fields.string()? {
                BIND_SESSION => Self::Bind(Binding {
                    host_key: fields.string()?.into(),
                    session: fields.string()?.into(),
                    signature: fields.string()?.into(),
                    is_forwarding: fields.byte()? != 0,
                }),
                SIGN_COMMIT => Self::SignCommit(fields.string()?),
                _ => return Ok(Self::Other),
            },
            _ => return Ok(Self::Other),
        };
        fields.end().map(|()| request)
    }

    /// The message, without its length.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::ListKeys => vec![LIST_KEYS],
            Self::Bind(Binding { host_key, session, signature, is_forwarding }) => {
                let fields = strings(&[BIND_SESSION, host_key, session, signature]);
                [&[EXTENSION], &fields[..], &[u8::from(*is_forwarding)]].concat()
            }
            Self::Sign { key, data, flags } => {
                [&[SIGN], &strings(&[key, data])[..], &flags.to_be_bytes()].concat()
            }
            Self::SignCommit(commit) => {
                [&[EXTENSION], &strings(&[SIGN_COMMIT, commit])[..]].concat()
            }
            Self::Other => vec![0],
        }
    }
}

impl Binding {
    /// Whether the host's key has signed the session's id.
    pub fn is_signed(&self) -> bool {
        super::verifies(&self.host_key, &self.session, &self.signature)
    }

    /// The user that `data` logs in as, if it is a login with `key` in this very session.
    pub fn user_of_login<'a>(&self, data: &'a [u8], key: &[u8]) -> Result<&'a str> {
        let mut fields = Fields(data);
        let mut read = || {
            let is_session = fields.string()? == self.session && fields.byte()? == USERAUTH_REQUEST;
            let (user, service, method) = (fields.string()?, fields.string()?, fields.string()?);
            let (has_signature, _algorithm) = (fields.byte()? == 1, fields.string()?);
            let is_login = is_session
                && has_signature
                && service == b"ssh-connection"
                && fields.string()? == key
                && (method == b"publickey"
                    || method == HOST_BOUND && fields.string()? == self.host_key);
            Ok::<_, Unreadable>(
                str::from_utf8(user).ok().filter(|_| is_login && fields.0.is_empty()),
            )
        };
        read().ok().flatten().ok_or(Unreadable::new("it is no login in the session that is bound"))
    }
}

/// The answer that lists public keys, each with a comment.
pub fn keys_answer(keys: &[(&[u8], &str)]) -> Vec<u8> {
    let listed = keys.iter().flat_map(|(key, comment)| strings(&[key, comment.as_bytes()]));
    [KEYS].into_iter().chain((keys.len() as u32).to_be_bytes()).chain(listed).collect()
}

/// The public keys in such an answer, each with its comment.
pub fn read_keys_answer(message: &[u8]) -> Result<Vec<(&[u8], &[u8])>> {
    let mut fields = answer_of_kind(KEYS, message)?;
    (0..fields.number()?).map(|_| Ok((fields.string()?, fields.string()?))).collect()
}

/// The answer that holds a signature.
pub fn signature_answer(signature: &[u8]) -> Vec<u8> {
    [&[SIGNATURE], &strings(&[signature])[..]].concat()
}

/// The signature in such an answer.
pub fn read_signature_answer(message: &[u8]) -> Result<&[u8]> {
    answer_of_kind(SIGNATURE, message)?.string()
}

/// A refusal that says why. Only Lazaret's own client reads that.
pub fn explained_failure(why: &str) -> Vec<u8> {
    [&[FAILURE], &strings(&[why.as_bytes()])[..]].concat()
}

fn answer_of_kind(kind: u8, message: &[u8]) -> Result<Fields<'_>> {
    let mut fields = Fields(message);
    if fields.byte()? == kind {
        return Ok(fields);
    }
    let why = fields.string().map_or("the agent refuses".into(), String::from_utf8_lossy);
    Err(Unreadable::new(why.into_owned()))
}

/// What a key signs for a commit, and the id of the commit's tree. Nothing else begins as one does.
pub fn commit_to_sign(commit: &[u8]) -> Result<(Vec<u8>, &str)> {
    let first = commit.split(|byte| *byte == b'\n').next().and_then(|it| it.strip_prefix(b"tree "));
    let is_id = |id: &&[u8]| [40, 64].contains(&id.len()) && id.iter().all(u8::is_ascii_hexdigit);
    let tree = first.filter(is_id).and_then(|id| str::from_utf8(id).ok());
    let tree = tree.ok_or(Unreadable::new("it is no git commit"))?;
    let fields = strings(&[b"git", b"", b"sha512", digest(&SHA512, commit).as_ref()]);
    Ok(([SIGNATURE_MARK, &fields].concat(), tree))
}

/// That signature, as git stores it.
pub fn armoured(key: &[u8], signature: &[u8]) -> String {
    let fields = strings(&[key, b"git", b"", b"sha512", signature]);
    let text = BASE64_STANDARD.encode([SIGNATURE_MARK, &1_u32.to_be_bytes(), &fields].concat());
    let lines: Vec<_> = text.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
    format!("-----BEGIN SSH SIGNATURE-----\n{}\n-----END SSH SIGNATURE-----\n", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn login_must_be_in_the_bound_session_with_the_key_that_is_asked() {
        let (host_key, session) = (b"host".to_vec(), b"session".to_vec());
        let binding = Binding { host_key, session, signature: Vec::new(), is_forwarding: false };
        let user = |session: &[u8], method: &[u8], end: &[&[u8]]| {
            let names = strings(&[b"git", b"ssh-connection", method]);
            let data = [
                strings(&[session]),
                vec![50],
                names,
                vec![1],
                strings(&[b"ssh-ed25519"]),
                strings(end),
            ];
            binding.user_of_login(&data.concat(), b"key").ok().map(str::to_owned)
        };
        assert_eq!(user(b"session", b"publickey", &[b"key"]).unwrap(), "git");
        assert_eq!(user(b"session", HOST_BOUND, &[b"key", b"host"]).unwrap(), "git");
        assert_eq!(user(b"another", b"publickey", &[b"key"]), None);
        assert_eq!(user(b"session", b"publickey", &[b"another"]), None);
        assert_eq!(user(b"session", b"publickey", &[b"key", b"more"]), None);
        assert_eq!(user(b"session", HOST_BOUND, &[b"key", b"another"]), None);
        assert_eq!(user(b"session", b"hostbased", &[b"key"]), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn request_reads_back_and_none_of_its_beginnings_does(key: Vec<u8>, data: Vec<u8>, flags: u32) {
            let request = Request::Sign { key: &key, data: &data, flags };
            let bytes = request.to_bytes();
            prop_assert_eq!(Request::read(&bytes), Ok(request));
            prop_assert!((0..bytes.len()).all(|end| Request::read(&bytes[..end]).is_err()));
        }
    }
}
