//! A login is sent on with the user and the database that were read, and messages keep their frames.
//!
//! The input is what a client sends: the first message without its length, or any later ones.

#![no_main]

use lazaret_protocols::postgres::{Fields, HEAD, Opening, message, read_head};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match Opening::read(data) {
        Ok(Opening::Startup(startup)) => {
            let Ok(Opening::Startup(sent)) = Opening::read(&startup.to_bytes()[4..]) else {
                panic!("what is sent on is no login");
            };
            assert_eq!(sent.sets_role(), startup.sets_role());
            assert_eq!((&sent.user, &sent.database), (&startup.user, &startup.database));
            assert!(sent.settings.iter().all(|(name, _)| name != "user" && name != "database"));
            assert!(sent.negotiation().is_none());
        }
        Ok(Opening::Cancel(key)) => assert_eq!(&Opening::cancel_request(&key)[4..], data),
        _ => {}
    }

    let mut rest = data;
    while let Some(Ok((tag, length))) = rest.first_chunk().copied().map(read_head) {
        let Some((whole, after)) = rest.split_at_checked(HEAD + length) else { return };
        let body = &whole[HEAD..];
        assert_eq!(message(tag, &[body]), whole);
        let mut fields = Fields(body);
        let texts = [fields.name().ok(), fields.text().ok(), Fields(body).of_error(b'M')];
        assert!(texts.iter().flatten().all(|text| !text.contains(&0)));
        if let Some((count, values)) = fields.parameters() {
            assert!(values.count() <= count.into());
        }
        rest = after;
    }
});
