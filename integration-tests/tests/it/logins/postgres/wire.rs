//! A client that sends exactly the messages that a test wants.

use lazaret_integration_tests::Wire;

use super::*;

pub(super) struct Session {
    wire: Wire,
    key: Vec<u8>,
}

impl Session {
    pub(super) fn open(sandbox: &Sandbox) -> Self {
        let mut session = Self { wire: sandbox.tunnel("db.example.com:5432"), key: Vec::new() };
        session.send(&[message(0, b"\0\x03\0\0user\0app\0\0").split_off(1)]);
        assert_eq!(session.receive().unwrap().0, b'R');
        session.send(&[message(b'p', format!("{}\0", sandbox.var("PGPASSWORD")).as_bytes())]);
        assert_eq!(session.answer(), "R K Z");
        session
    }

    pub(super) fn send(&mut self, messages: &[Vec<u8>]) {
        self.wire.send(messages.concat());
    }

    pub(super) fn query(&mut self, text: &str) -> String {
        self.send(&[query(text)]);
        self.answer()
    }

    /// The tags up to `ReadyForQuery`, with each row's first value and each error's code.
    pub(super) fn answer(&mut self) -> String {
        let mut words = Vec::new();
        while let Some((tag, body)) = self.receive() {
            let text = String::from_utf8_lossy(&body);
            match tag {
                b'N' | b'S' => continue,
                b'D' => {
                    let length = u32::from_be_bytes(*body[2..].first_chunk().unwrap()) as usize;
                    words.push(format!("D:{}", body[6..][..length].escape_ascii()));
                }
                b'E' => words.extend(
                    text.split('\0').find_map(|it| Some(format!("E:{}", it.strip_prefix('C')?))),
                ),
                _ => words.push(char::from(tag).into()),
            }
            match tag {
                b'K' => self.key = body,
                b'Z' => return words.join(" "),
                _ => {}
            }
        }
        words.push("end".into());
        words.join(" ")
    }

    pub(super) fn cancel(&self, sandbox: &Sandbox) {
        let mut wire = sandbox.tunnel("db.example.com:5432");
        wire.send(&message(0, &[&80_877_102_u32.to_be_bytes(), &self.key[..]].concat())[1..]);
        wire.read_until_closed();
    }

    fn receive(&mut self) -> Option<(u8, Vec<u8>)> {
        let head = self.wire.read_bytes(5).ok()?;
        let length = u32::from_be_bytes(*head.last_chunk()?) as usize;
        Some((head[0], self.wire.read_bytes(length - 4).ok()?))
    }
}

pub(super) fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag], &(body.len() as u32 + 4).to_be_bytes()[..], body].concat()
}

pub(super) fn query(text: &str) -> Vec<u8> {
    message(b'Q', format!("{text}\0").as_bytes())
}

pub(super) fn parse(name: &str, text: &str) -> Vec<u8> {
    message(b'P', format!("{name}\0{text}\0\0\0").as_bytes())
}

pub(super) fn bind(portal: &str, statement: &str) -> Vec<u8> {
    message(b'B', format!("{portal}\0{statement}\0\0\0\0\0\0\0").as_bytes())
}

pub(super) fn bind_value(text: &str) -> Vec<u8> {
    let length = (text.len() as u32).to_be_bytes();
    message(b'B', &[b"\0\0\0\0\0\x01", &length[..], text.as_bytes(), b"\0\0"].concat())
}

pub(super) fn execute(portal: &str) -> Vec<u8> {
    message(b'E', format!("{portal}\0\0\0\0\0").as_bytes())
}

/// The three messages that run a statement.
pub(super) fn run(text: &str) -> Vec<u8> {
    [parse("", text), bind("", ""), execute("")].concat()
}

pub(super) fn sync() -> Vec<u8> {
    message(b'S', b"")
}
