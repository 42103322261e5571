//! An attempt's log, a piece at a time.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read, Seek};

use relevo_core::internal::{Attempt, HarnessKind, Source};
use relevo_core::{CardState, Error, ErrorKind, Result};
use relevo_runner::Transcript;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use crate::output::count;

const PIECE: u64 = 256 << 10;
const LONGEST_LINE: u64 = 32 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogQuery {
    /// Which attempt [default: the latest]
    attempt: Option<u32>,
    /// The `next` of the piece before; a negative one counts from the end
    #[serde(default)]
    offset: i64,
    /// An agent's transcript as its client wrote it
    #[serde(default)]
    raw: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LogPiece {
    attempt: u32,
    pub text: String,
    /// The exact bytes, in hexadecimal, if they are not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
    offset: u64,
    pub next: u64,
    /// Whether the log goes on, or still may.
    pub more: bool,
    /// Whether this server has a log of that attempt.
    pub found: bool,
}

impl LogPiece {
    pub fn bytes(&self) -> Vec<u8> {
        self.hex
            .as_ref()
            .and_then(|hex| const_hex::decode(hex).ok())
            .unwrap_or_else(|| self.text.clone().into_bytes())
    }
}

pub fn read(
    call: &Call,
    LogQuery {
        attempt,
        offset,
        raw,
    }: LogQuery,
) -> Result<LogPiece> {
    let card = call.host.engine.dossier(call.card()?)?.status;
    let number = attempt.unwrap_or(card.attempts);
    if attempt.is_some() && !(1..=card.attempts).contains(&number) {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!(
                "card {} has had {}",
                card.id,
                count(card.attempts, "attempt")
            ),
        ));
    }
    let (folder, is_running) = (
        call.host.folder(Attempt {
            card: card.id,
            number,
        }),
        card.state == CardState::Running && number == card.attempts,
    );
    let mut piece = LogPiece {
        attempt: number,
        text: String::new(),
        hex: None,
        offset: 0,
        next: 0,
        more: is_running,
        found: folder.log().exists(),
    };
    let Ok(file) = File::open(folder.log()) else {
        return Ok(piece);
    };
    let transcript = folder
        .harness_kind()
        .filter(|&kind| kind != HarnessKind::Command && !raw)
        .map(Transcript::new);
    fill(&mut piece, file, offset, transcript)
        .map(|()| piece)
        .map_err(|error| Error::io("read", &folder.log(), error))
}

fn fill(
    piece: &mut LogPiece,
    file: File,
    offset: i64,
    mut transcript: Option<Transcript>,
) -> io::Result<()> {
    let (length, mut log, mut line) = (file.metadata()?.len(), BufReader::new(file), Vec::new());
    piece.offset = if offset < 0 {
        length.saturating_sub(offset.unsigned_abs())
    } else {
        length.min(offset as u64)
    };
    log.seek(io::SeekFrom::Start(piece.offset))?;
    piece.next = piece.offset;
    let mut bytes = Vec::new();
    let longest = if transcript.is_some() {
        LONGEST_LINE
    } else {
        PIECE
    };
    while piece.next - piece.offset < PIECE
        && (&mut log).take(longest).read_until(b'\n', &mut line)? > 0
    {
        match &mut transcript {
            // Counting from the end most likely began within a line.
            Some(_) if offset < 0 && piece.offset > 0 && piece.next == piece.offset => {}
            Some(transcript) => bytes.extend(
                transcript
                    .read(&String::from_utf8_lossy(&line))
                    .iter()
                    .flat_map(|said| said.to_string().into_bytes()),
            ),
            None => bytes.extend(&line),
        }
        piece.next += std::mem::take(&mut line).len() as u64;
    }
    piece.text = String::from_utf8_lossy(&bytes).into_owned();
    piece.hex = (piece.text.as_bytes() != bytes).then(|| const_hex::encode(bytes));
    piece.more |= piece.next < length;
    Ok(())
}
