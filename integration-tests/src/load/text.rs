//! The content of every large body: seeded base64, which is written in a key's own alphabet and so
//! gives the scrubber no easy ride.

use std::convert::Infallible;
use std::io::Write;
use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};

pub(super) type Body = UnsyncBoxBody<Bytes, Infallible>;

/// It repeats with a period that no buffer has, so a piece that is lost or doubled shows.
static PERIOD: LazyLock<&[u8]> = LazyLock::new(|| {
    let blocks = (0..6151_u32).map(|n| digest(&SHA256, &n.to_le_bytes()));
    let noise: Vec<u8> = blocks.flat_map(|block| block.as_ref().to_vec()).collect();
    BASE64_STANDARD.encode(noise).into_bytes().leak()
});

/// A megabyte of JSON in gzip, much as a package index sends it.
pub(super) static GZIP: LazyLock<Bytes> = LazyLock::new(|| {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    for (n, hash) in PERIOD.chunks(44).enumerate() {
        let hash = hash.escape_ascii();
        let entry = format!(
            r#"{{"name":"package-{n}","version":"1.{n}.0","license":"MIT","main":"index.js","engines":{{"node":">=20"}},"integrity":"sha256-{hash}"}},"#
        );
        encoder.write_all(entry.as_bytes()).expect("room in memory");
    }
    encoder.finish().expect("room in memory").into()
});

pub(super) fn whole(content: impl Into<Bytes>) -> Body {
    Full::new(content.into()).boxed_unsync()
}

/// The first `size` bytes of the text.
pub(super) fn body(size: u64) -> Body {
    let pieces = (0..size).step_by(PERIOD.len()).map(move |sent| {
        let length = (size - sent).min(PERIOD.len() as u64) as usize;
        Ok(Frame::data(Bytes::from_static(&PERIOD[..length])))
    });
    StreamBody::new(futures_util::stream::iter(pieces)).boxed_unsync()
}

/// Reads a body that must be the text, and returns its size.
pub(super) async fn check(mut body: Incoming) -> hyper::Result<u64> {
    let mut size = 0;
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        let mut rest = &data[..];
        while !rest.is_empty() {
            let expected = &PERIOD[(size % PERIOD.len() as u64) as usize..];
            let (piece, after) = rest.split_at(rest.len().min(expected.len()));
            assert!(expected.starts_with(piece), "the body is wrong after {size} bytes");
            (size, rest) = (size + piece.len() as u64, after);
        }
    }
    Ok(size)
}
