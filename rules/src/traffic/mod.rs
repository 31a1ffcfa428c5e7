//! What a sandbox asks for, parsed once for rules and traffic alike.

pub(crate) mod address;
pub(crate) mod content;
mod destination;
mod head;
mod host;
pub(crate) mod login;
mod methods;
mod readings;
mod request;

pub use address::is_metadata;
pub use content::Content;
pub use destination::{Destination, Scheme};
pub use host::Host;
pub(crate) use host::{parse_port, split_port};
pub use login::Login;
pub(crate) use methods::Methods;
pub(crate) use readings::{Readings, normalize_escapes};
pub(crate) use request::Facts;
pub use request::{Request, Summary};
