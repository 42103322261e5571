//! Text files as editors really save them.
//!
//! All bytes become text in `to_text`, which is one call to encoding_rs. It reads UTF-8, or UTF-16
//! that has a byte order mark, and drops the mark. Nothing is guessed, and nothing is tried twice.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use relevo_core::{Error, Result};

const DEFINITION_LIMIT: u64 = 1 << 20;

struct Decoded<'a> {
    text: Cow<'a, str>,
    encoding: &'static Encoding,
    /// Whether some bytes were not text, and became replacement characters.
    is_malformed: bool,
}

fn to_text(bytes: &[u8]) -> Decoded<'_> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    Decoded {
        text,
        encoding,
        is_malformed,
    }
}

impl Decoded<'_> {
    /// Fails at the first line that is not text. UTF-16 with no mark shows itself by its zeros.
    fn require_text(&self, name: &str) -> Result<()> {
        let fault = if self.is_malformed {
            self.text.find(char::REPLACEMENT_CHARACTER)
        } else {
            self.text.find('\0')
        };
        let Some(offset) = fault else {
            return Ok(());
        };
        let line = self.text[..offset].matches('\n').count() + 1;
        Err(Error::invalid("this is not UTF-8 text")
            .at(format!("{name}:{line}"))
            .with_hint("save the file as UTF-8"))
    }
}

/// The text, with `\n` for every line end. What is not text is an error in the file `name`.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let decoded = to_text(bytes);
    decoded.require_text(name)?;
    Ok(with_plain_line_ends(decoded.text))
}

/// Like [`decode`], for text that is only shown or merged. What is not text becomes replacement
/// characters.
pub fn decode_lossy(bytes: &[u8]) -> String {
    with_plain_line_ends(to_text(bytes).text)
}

/// Like [`decode_lossy`], but the line ends stay as they are. UTF-8 is not copied.
pub fn decode_verbatim(bytes: &[u8]) -> Cow<'_, str> {
    to_text(bytes).text
}

/// The bytes with their text changed. They keep their encoding and their byte order mark, and
/// `change` sees the line ends that they have.
pub fn edit_as_saved(
    bytes: &[u8],
    name: &str,
    change: impl FnOnce(&str) -> String,
) -> Result<Vec<u8>> {
    let decoded = to_text(bytes);
    decoded.require_text(name)?;
    let old_length = encode(&decoded.text, decoded.encoding).len();
    let mark = &bytes[..bytes.len() - old_length];
    let changed = encode(&change(&decoded.text), decoded.encoding);
    Ok([mark, &changed].concat())
}

/// Reads a file that a person wrote. `name` is its path from the workspace, for errors.
pub fn read_definition(path: &Path, name: &str) -> Result<String> {
    read_definition_with(&|path| File::open(path), path, name)
}

/// Opens a file, or says why it may not be read.
pub type Opener<'a> = &'a dyn Fn(&Path) -> io::Result<File>;

/// The same for a file that an agent could have replaced with a link.
pub fn read_definition_with(open: Opener, path: &Path, name: &str) -> Result<String> {
    let bytes = read_at_most(open, path, DEFINITION_LIMIT + 1)
        .map_err(|error| Error::invalid(format!("the file cannot be read: {error}")).at(name))?;
    if bytes.len() as u64 > DEFINITION_LIMIT {
        return Err(Error::invalid("the file passes the limit of 1 MiB").at(name));
    }
    decode(&bytes, name)
}

/// Whether this looks like a space or like nothing, and is neither to a parser.
pub fn is_unseen_space(letter: char) -> bool {
    !letter.is_ascii()
        && (letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{2060}' | '\u{feff}'))
}

/// A hint for a line that did not parse, if it has such a character.
pub fn hint_about_unseen_space(line: &str) -> Option<String> {
    let (column, letter) = line
        .chars()
        .enumerate()
        .find(|(_, letter)| is_unseen_space(*letter))?;
    Some(format!(
        "column {} has an invisible character, U+{:04X}, as pasted text often does; type a plain space there",
        column + 1,
        u32::from(letter)
    ))
}

/// `file:line:column` of a byte offset.
pub fn place(name: &str, text: &str, offset: usize) -> String {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    format!("{name}:{line}:{column}")
}

fn read_at_most(open: Opener, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a named pipe would block.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn with_plain_line_ends(text: Cow<'_, str>) -> String {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into_owned()
    }
}

/// encoding_rs reads UTF-16, but does not write it.
fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.as_bytes().to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::{decode, edit_as_saved};

    #[test]
    fn an_edit_keeps_the_encoding_the_mark_and_the_line_ends() {
        let cases: [(&[u8], &[u8]); 4] = [
            (b"a\r\n", b"a\r\nb"),
            (b"\xef\xbb\xbfa", b"\xef\xbb\xbfab"),
            (b"\xff\xfea\0", b"\xff\xfea\0b\0"),
            (b"\xfe\xff\0a", b"\xfe\xff\0a\0b"),
        ];
        for (before, after) in cases {
            let edited = edit_as_saved(before, "f", |text| format!("{text}b"));
            assert_eq!(edited.unwrap(), after);
        }
    }

    #[test]
    fn what_is_not_text_is_refused_at_its_line() {
        for bytes in [b"a\nb\xf1\n", b"a\nb\0\n"] {
            assert_eq!(decode(bytes, "f").unwrap_err().place(), Some("f:2"));
        }
    }
}
