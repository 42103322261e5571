//! Reading a file once for all that is wanted of it, in constant memory if it is large.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

/// What one pass over a file found.
pub struct Content {
    /// Its size.
    pub bytes: u64,
    pub hash: String,
    /// Whether it holds nothing but white space.
    pub is_blank: bool,
    /// All of it, unless it is over the limit.
    pub whole: Option<Vec<u8>>,
}

impl Content {
    /// Reads a file without keeping any of it.
    pub fn measure(path: &Path) -> io::Result<Self> {
        Self::read(File::open(path)?, 0)
    }

    /// Reads a file, and keeps it if it has at most `keep_up_to` bytes.
    pub fn read(mut file: File, keep_up_to: u64) -> io::Result<Self> {
        let mut buffer = vec![0; 64 << 10];
        let mut hasher = blake3::Hasher::new();
        let mut is_blank = true;
        let mut whole = Some(Vec::new());
        loop {
            let length = file.read(&mut buffer)?;
            if length == 0 {
                break;
            }
            let chunk = &buffer[..length];
            hasher.update(chunk);
            is_blank = is_blank && is_white_space(chunk);
            if hasher.count() > keep_up_to {
                whole = None;
            }
            if let Some(whole) = &mut whole {
                whole.extend_from_slice(chunk);
            }
        }
        Ok(Self {
            bytes: hasher.count(),
            hash: hasher.finalize().to_string(),
            is_blank,
            whole,
        })
    }
}

/// Some programs write a byte order mark even when they have nothing to say.
fn is_white_space(chunk: &[u8]) -> bool {
    let text = match Encoding::for_bom(chunk) {
        Some((encoding, mark_length)) if encoding == UTF_8 => &chunk[mark_length..],
        _ => chunk,
    };
    text.iter().all(u8::is_ascii_whitespace)
}
