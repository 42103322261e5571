//! Text files as editors really save them.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use relevo_core::{Error, Result};

const DEFINITION_LIMIT: u64 = 1 << 20;

/// UTF-8, or UTF-16 with a byte order mark. Line ends become `\n`. `name` is the file, for errors.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let not_text = |before: &[u8]| {
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::invalid("this is not UTF-8 text")
            .at(format!("{name}:{line}"))
            .with_hint("save the file as UTF-8")
    };
    let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])
    else {
        return Err(not_text(&bytes[..Encoding::utf8_valid_up_to(bytes)]));
    };
    if let Some(at) = text.find('\0') {
        return Err(not_text(&text.as_bytes()[..at]));
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into_owned()
    })
}

/// For text that is only shown or merged: what is not text becomes replacement characters.
pub fn decode_lossy(bytes: &[u8]) -> String {
    let (text, _encoding, _is_malformed) = UTF_8.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub fn read_definition(path: &Path, name: &str) -> Result<String> {
    let cannot = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("the file cannot be read: {cause}")).at(name)
    };
    if !path.metadata().map_err(|error| cannot(&error))?.is_file() {
        return Err(cannot(&"it is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(DEFINITION_LIMIT + 1).read_to_end(&mut bytes))
        .map_err(|error| cannot(&error))?;
    if bytes.len() as u64 > DEFINITION_LIMIT {
        return Err(Error::invalid("the file passes the limit of 1 MiB").at(name));
    }
    decode(&bytes, name)
}

/// `file:line:column` of a byte offset.
pub fn place(name: &str, text: &str, offset: usize) -> String {
    let before = &text[..text.floor_char_boundary(offset)];
    let column = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count()
        + 1;
    format!("{name}:{}:{column}", before.matches('\n').count() + 1)
}

/// The bytes with their text changed, in the encoding and with the byte order mark that they have.
pub fn edit_as_saved(
    bytes: &[u8],
    name: &str,
    change: impl FnOnce(&str) -> String,
) -> Result<Vec<u8>> {
    decode(bytes, name)?;
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = change(&encoding.decode_without_bom_handling(&bytes[mark..]).0);
    let body = match encoding.name() {
        "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    };
    Ok([&bytes[..mark], &body].concat())
}
