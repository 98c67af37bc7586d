//! Reads a file that a user names, within the size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use heddle_core::document;

/// A file, or standard input for `-`. Reading stops just past the limit, which the parser then reports.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
