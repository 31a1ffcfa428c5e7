//! A refusal as an SQL error.
//!
//! In place of a refused statement the server gets a string, which is a syntax error. So the server
//! itself fails the transaction and passes over the rest of the batch, in the right order. Its error
//! quotes the string, from which Lazaret then makes its own.

use lazaret_monitor::EventId;
use lazaret_protocols::Unreadable;
use lazaret_protocols::postgres::{self, Fields};
use lazaret_rules::{Reason, Refusal};

const QUOTE: &str = "$lazaret$";
const SYNTAX_ERROR: &str = "42601";
pub(super) const CANCELLED: &str = "the client cancelled it before anybody answered";

pub(super) fn unreadable(cause: Unreadable) -> Refusal {
    Refusal::new(Reason::BadRequest, cause.to_string())
}

/// What ends a session, or keeps one from beginning.
pub(super) fn fatal(refusal: &Refusal, id: EventId) -> Vec<u8> {
    let code = match refusal.reason() {
        Reason::ForeignCredential | Reason::SecretMisuse => "28P01",
        Reason::BadRequest => "08P01",
        Reason::Overloaded | Reason::RateLimited => "53300",
        reason if reason.status().is_server_error() => "08006",
        _ => "28000",
    };
    postgres::error("FATAL", code, &message(refusal), &detail(refusal, id))
}

/// What the server gets in place of a statement, with the zero that ends it.
pub(super) fn stand_in(refusal: &Refusal, id: EventId) -> Vec<u8> {
    let code = match refusal.reason() {
        Reason::BadRequest => SYNTAX_ERROR,
        Reason::NotApproved if refusal.detail() == CANCELLED => "57014",
        Reason::Overloaded | Reason::RateLimited => "53400",
        _ => "42501",
    };
    format!("{QUOTE}{code}|{}|{}{QUOTE}\0", detail(refusal, id), message(refusal)).into()
}

/// Lazaret's own error, if the server's is about such a stand-in.
pub(super) fn error_for(body: &[u8]) -> Option<Vec<u8>> {
    Fields(body).of_error(b'C').filter(|code| *code == SYNTAX_ERROR.as_bytes())?;
    let text = String::from_utf8_lossy(Fields(body).of_error(b'M')?);
    let [code, detail, message] = text.split(QUOTE).nth(1)?.splitn(3, '|').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    Some(postgres::error("ERROR", code, message, detail))
}

fn message(refusal: &Refusal) -> String {
    format!("Lazaret: {}", in_ascii(refusal.detail()))
}

fn detail(refusal: &Refusal, id: EventId) -> String {
    format!("{}; see lazaret log {id}", refusal.reason())
}

/// It then reads the same in every encoding, and cannot end the string.
fn in_ascii(text: &str) -> String {
    let plain = text.chars().map(|c| if c == ' ' || c.is_ascii_graphic() { c } else { '?' });
    plain.collect::<String>().replace("$lazaret", "?")
}
