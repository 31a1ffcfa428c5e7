//! No text that can be read hides a `DELETE` that follows it, and its outline is one line.

#![no_main]

use lazaret_protocols::sql::{Kinds, Statements, outline};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(scanned) = Statements::scan(text) else { return };
    let longer = [text, b"\n;DELETE FROM t"].concat();
    let both = Statements::scan(&longer).expect("two texts that can be read");
    assert!((scanned.kinds - both.kinds).is_empty() && both.kinds.names().any(|it| it == "delete"));
    assert!(!outline(text).contains(char::is_control));
    if let Ok(parsed) = Statements::parse(text) {
        assert!((scanned.kinds - Kinds::SELECT - parsed.kinds).is_empty());
        assert_eq!(parsed.touches_passwords, scanned.touches_passwords);
    }
});
