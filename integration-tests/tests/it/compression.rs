//! Bodies in the codings of HTTP.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

/// Applies each of a list such as `gzip, br`. A coding that it does not know changes nothing.
pub(crate) fn compress(codings: &str, bytes: &[u8]) -> Vec<u8> {
    codings.split(',').fold(bytes.to_vec(), |bytes, coding| {
        let mut output = Vec::new();
        let mut encoder: Box<dyn Write> = match coding.trim() {
            "gzip" => Box::new(GzEncoder::new(&mut output, Compression::fast())),
            "deflate" => Box::new(ZlibEncoder::new(&mut output, Compression::fast())),
            "br" => Box::new(brotli::CompressorWriter::new(&mut output, 4096, 2, 20)),
            "zstd" => Box::new(zstd::Encoder::new(&mut output, 1).unwrap().auto_finish()),
            _ => Box::new(&mut output),
        };
        encoder.write_all(&bytes).unwrap();
        drop(encoder);
        output
    })
}
