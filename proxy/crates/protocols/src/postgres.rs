//! The messages of PostgreSQL's protocol, version 3.0, as far as a proxy must read or make them.

use crate::{Result, Unreadable};

/// A message's tag and length.
pub const HEAD: usize = 5;
/// The server's own limit on the first message.
pub const MAX_OPENING: usize = 10_000;
/// What asks a server for TLS.
pub const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

const VERSION: u32 = 3 << 16;
const CANCEL: u32 = 80_877_102;
const TLS: u32 = 80_877_103;
const GSS_ENCRYPTION: u32 = 80_877_104;
/// The server tells statements and portals apart by this many bytes of their names.
const NAME_BYTES: usize = 63;

/// The first message of a connection.
#[derive(Debug, PartialEq)]
pub enum Opening {
    /// It asks for TLS.
    Tls,
    /// It asks for GSSAPI's encryption.
    GssEncryption,
    /// It cancels the running statement of the session with this key.
    Cancel(Vec<u8>),
    /// It begins a session.
    Startup(Startup),
}

/// Who logs in, where, and with which settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Startup {
    /// The role.
    pub user: String,
    /// The database, which is by default named as the role.
    pub database: String,
    /// All other parameters, in order.
    pub settings: Vec<(String, String)>,
    /// If the client asks for more than version 3.0, the protocol's options that it names.
    pub declined: Option<Vec<String>>,
}

/// One value of a `Bind`.
pub enum Parameter<'a> {
    /// SQL's null.
    Null,
    /// As it would be written in a string.
    Text(&'a [u8]),
    /// In its type's own form.
    Binary(&'a [u8]),
}

/// The fields of a message's body, from the front.
pub struct Fields<'a>(pub &'a [u8]);

impl Opening {
    /// The length of what follows these first bytes of the message.
    pub fn length(start: [u8; 4]) -> Result<usize> {
        match u32::from_be_bytes(start) as usize {
            length @ 8..=MAX_OPENING => Ok(length - 4),
            _ => Err(Unreadable::new("the client does not speak PostgreSQL's protocol")),
        }
    }

    /// Reads what follows the length.
    pub fn read(body: &[u8]) -> Result<Self> {
        let mut fields = Fields(body);
        match fields.number()? {
            TLS => Ok(Self::Tls),
            GSS_ENCRYPTION => Ok(Self::GssEncryption),
            CANCEL => Ok(Self::Cancel(fields.0.into())),
            version if version >> 16 == 3 => Startup::read(fields, version).map(Self::Startup),
            _ => {
                Err(Unreadable::new("the client does not speak version 3 of PostgreSQL's protocol"))
            }
        }
    }

    /// The message that cancels a statement.
    pub fn cancel_request(key: &[u8]) -> Vec<u8> {
        message(0, &[&CANCEL.to_be_bytes(), key]).split_off(1)
    }
}

impl Startup {
    fn read(mut fields: Fields<'_>, version: u32) -> Result<Self> {
        let (mut user, mut database, mut settings, mut options) =
            (None, None, Vec::new(), Vec::new());
        loop {
            let name = fields.utf8()?;
            let value = if name.is_empty() { break } else { fields.utf8()? };
            match name {
                "user" => user = Some(value),
                "database" => database = Some(value),
                "replication" if ["0", "false", "no", "off"].contains(&value) => {}
                "replication" => return Err(Unreadable::new("replication is not carried")),
                _ if name.starts_with("_pq_.") => options.push(name.to_owned()),
                _ => settings.push((name.to_owned(), value.to_owned())),
            }
        }
        let user =
            user.filter(|it| !it.is_empty()).ok_or(Unreadable::new("the client names no user"))?;
        // The server would cut it short, and so take it for another.
        if database.into_iter().chain([user]).any(|name| name.len() > NAME_BYTES) {
            return Err(Unreadable::new("PostgreSQL's names have at most 63 bytes"));
        }
        Ok(Self {
            user: user.into(),
            database: database.filter(|it| !it.is_empty()).unwrap_or(user).into(),
            declined: (version != VERSION || !options.is_empty()).then_some(options),
            settings,
        })
    }

    /// Whether its settings make the session act as another role.
    pub fn sets_role(&self) -> bool {
        self.settings.iter().any(|(name, value)| {
            let assigned =
                if name == "options" { value.replace('\\', "") } else { format!("{name}=") };
            let assigned = assigned.to_ascii_lowercase().replace('-', "_");
            let ends_in = |name: &str| {
                assigned.match_indices(name).any(|(at, _)| {
                    let word =
                        assigned[..at].rsplit(char::is_whitespace).next().unwrap_or_default();
                    !word.contains('.') && !word.ends_with("replication_")
                })
            };
            ends_in("role=") || ends_in("session_authorization=")
        })
    }

    /// The message, for version 3.0.
    pub fn to_bytes(&self) -> Vec<u8> {
        let own = [("user", &*self.user), ("database", &self.database)];
        let all =
            own.into_iter().chain(self.settings.iter().map(|(name, value)| (&**name, &**value)));
        let pairs: String = all.map(|(name, value)| format!("{name}\0{value}\0")).collect();
        message(0, &[&VERSION.to_be_bytes(), pairs.as_bytes(), &[0]]).split_off(1)
    }

    /// What tells the client that it gets version 3.0, if it asked for more.
    pub fn negotiation(&self) -> Option<Vec<u8>> {
        let options = self.declined.as_ref()?;
        let names: String = options.iter().map(|name| format!("{name}\0")).collect();
        let count = (options.len() as u32).to_be_bytes();
        Some(message(b'v', &[&VERSION.to_be_bytes(), &count, names.as_bytes()]))
    }
}

impl<'a> Fields<'a> {
    /// A number of four bytes.
    pub fn number(&mut self) -> Result<u32> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(u32::from_be_bytes(*bytes))
    }

    /// A string, without the zero that ends it.
    pub fn text(&mut self) -> Result<&'a [u8]> {
        let (text, rest) = self.0.split_at(memchr::memchr(0, self.0).ok_or_else(cut_short)?);
        self.0 = &rest[1..];
        Ok(text)
    }

    /// What counts of the name of a statement or a portal.
    pub fn name(&mut self) -> Result<&'a [u8]> {
        match self.text()? {
            name if name.is_ascii() => Ok(&name[..name.len().min(NAME_BYTES)]),
            _ => Err(Unreadable::new("the name of a statement or a portal is not ASCII")),
        }
    }

    /// After the names of a `Bind`: how many parameters it has, and those that are here in full.
    pub fn parameters(mut self) -> Option<(u16, impl Iterator<Item = Parameter<'a>>)> {
        let (count, rest) = self.0.split_first_chunk()?;
        let (formats, rest) = rest.split_at_checked(2 * usize::from(u16::from_be_bytes(*count)))?;
        let (count, rest) = rest.split_first_chunk()?;
        let count = u16::from_be_bytes(*count);
        self.0 = rest;
        // One format stands for all, and none for text.
        let mut formats = formats.chunks(2).cycle();
        let values = (0..count).map_while(move |_| {
            let is_binary = formats.next().is_some_and(|format| format != [0, 0]);
            let form = if is_binary { Parameter::Binary } else { Parameter::Text };
            match self.number().ok()? {
                u32::MAX => Some(Parameter::Null),
                length => self.0.split_off(..length as usize).map(form),
            }
        });
        Some((count, values))
    }

    /// The field with this code, in an error or a notice.
    pub fn of_error(mut self, code: u8) -> Option<&'a [u8]> {
        std::iter::from_fn(|| self.text().ok()).find_map(|field| field.strip_prefix(&[code]))
    }

    fn utf8(&mut self) -> Result<&'a str> {
        str::from_utf8(self.text()?).map_err(|_| Unreadable::new("a parameter is not UTF-8"))
    }
}

/// A message's tag, and the length of its body.
pub fn read_head([tag, length @ ..]: [u8; HEAD]) -> Result<(u8, usize)> {
    match i32::from_be_bytes(length) {
        length @ 4.. => Ok((tag, length as usize - 4)),
        _ => Err(Unreadable::new("a message has an impossible length")),
    }
}

/// A message whose body is these parts.
pub fn message(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let length = 4 + parts.iter().map(|part| part.len() as u32).sum::<u32>();
    [&[&[tag][..], &length.to_be_bytes()], parts].concat().concat()
}

/// An `ErrorResponse`. `code` is its SQLSTATE.
pub fn error(severity: &str, code: &str, text: &str, detail: &str) -> Vec<u8> {
    let fields = [('S', severity), ('V', severity), ('C', code), ('M', text), ('D', detail)];
    let fields: String =
        fields.map(|(name, it)| format!("{name}{}\0", it.replace('\0', ""))).concat();
    message(b'E', &[fields.as_bytes(), &[0]])
}

/// Whether a client's first bytes are those of this protocol.
pub fn is_opening(start: &[u8]) -> bool {
    start.first_chunk().is_some_and(|start| Opening::length(*start).is_ok())
}

fn cut_short() -> Unreadable {
    Unreadable::new("a message ends in the middle of a field")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn startup(parameters: &str) -> Result<Startup> {
        match Opening::read(&[&VERSION.to_be_bytes(), parameters.as_bytes(), &[0]].concat())? {
            Opening::Startup(startup) => Ok(startup),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn startup_is_sent_on_with_one_user_and_one_database() {
        let read = startup("user\0a\0user\0b\0_pq_.x\0y\0TimeZone\0UTC\0").unwrap();
        assert_eq!(read.declined, Some(vec!["_pq_.x".into()]));
        assert_eq!(&read.to_bytes()[8..], b"user\0b\0database\0b\0TimeZone\0UTC\0\0");
        assert!(startup("user\0a\0replication\0database\0").is_err());
    }

    #[test]
    fn role_is_found_in_any_setting() {
        for (setting, sets) in [
            ("Role\0admin", true),
            ("options\0-cro\\le=admin", true),
            ("options\0-c a.b=c --session-authorization=admin", true),
            ("options\0-c app.role=admin", false),
            ("application_name\0role=admin", false),
        ] {
            assert_eq!(
                startup(&format!("user\0a\0{setting}\0")).unwrap().sets_role(),
                sets,
                "{setting}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn startup_reads_back_as_it_was_read(parameters in "user\0a\0((user|database|options|b|)\0[ab]{0,2}\0?){0,6}") {
            if let Ok(read) = startup(&parameters) {
                prop_assert_eq!(Opening::read(&read.to_bytes()[4..]), Ok(Opening::Startup(read)));
            }
        }
    }
}
