//! SSH's numbers and strings (RFC 4251).

use crate::{Result, Unreadable};

/// The fields of a message, from the front.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// One byte.
    pub fn byte(&mut self) -> Result<u8> {
        self.take(1).map(|byte| byte[0])
    }

    /// A number of four bytes.
    pub fn number(&mut self) -> Result<u32> {
        Ok(self.take(4)?.iter().fold(0, |number, byte| number << 8 | u32::from(*byte)))
    }

    /// Bytes that follow their length.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.number()?;
        self.take(length as usize)
    }

    /// A positive number of any size, without leading zeros.
    pub fn integer(&mut self) -> Result<&'a [u8]> {
        let bytes = self.string()?;
        Ok(&bytes[bytes.iter().take_while(|byte| **byte == 0).count()..])
    }

    /// Fails if anything is left.
    pub fn end(self) -> Result<()> {
        self.0.is_empty().then_some(()).ok_or(Unreadable::new("a message goes on past its end"))
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let parts = self.0.split_at_checked(length);
        let (taken, rest) =
            parts.ok_or(Unreadable::new("a message ends in the middle of a field"))?;
        self.0 = rest;
        Ok(taken)
    }
}

/// Each part after its length.
pub fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes(), *part].concat()).collect()
}

/// The content of the string that stands for a positive number.
pub fn integer(bytes: &[u8]) -> Vec<u8> {
    let digits = &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..];
    let sign = if digits.first().is_some_and(|first| *first >= 0x80) { &[0][..] } else { &[] };
    [sign, digits].concat()
}
