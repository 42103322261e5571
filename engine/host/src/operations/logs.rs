//! Reading an attempt's log, a piece at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use relevo_core::internal::{Attempt, Source};
use relevo_core::{CardState, Error, ErrorKind, Result};
use relevo_harness::{OutputReader, Style};
use relevo_protocol::cards::{LogPiece, LogQuery};

use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::wording::count;

/// A piece ends with the first line that passes this many bytes.
const PIECE: u64 = 256 << 10;
/// A transcript's line is one message, and can be read only whole.
const LONGEST_MESSAGE: u64 = 32 << 20;

/// The next piece of a log. An agent's transcript is rendered for people unless `raw` is set.
pub fn read(board: &OpenBoard, caller: &Caller, name: &str, query: LogQuery) -> Result<LogPiece> {
    let card = board.engine.dossier(caller.find_card(board, name)?)?.status;
    let number = query.attempt.unwrap_or(card.attempts);
    if query.attempt.is_some() && !(1..=card.attempts).contains(&number) {
        let message = format!(
            "card {} has had {}",
            card.id,
            count(card.attempts, "attempt")
        );
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    let folder = board.folder(Attempt {
        card: card.id,
        number,
    });
    let unreadable = |error| Error::io("read", &folder.log(), error);
    let mut piece = LogPiece {
        attempt: number,
        more: card.state == CardState::Running && number == card.attempts,
        ..LogPiece::default()
    };
    let log = match File::open(folder.log()) {
        Ok(log) => log,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(piece),
        Err(error) => return Err(unreadable(error)),
    };
    piece.found = true;
    let transcript = match folder.harness_kind() {
        Some(kind) if kind.style() != Style::Script && !query.raw => Some(OutputReader::new(kind)),
        _ => None,
    };
    fill(&mut piece, log, query.offset, transcript).map_err(unreadable)?;
    Ok(piece)
}

fn fill(
    piece: &mut LogPiece,
    log: File,
    offset: i64,
    mut transcript: Option<OutputReader>,
) -> io::Result<()> {
    let length = log.metadata()?.len();
    piece.offset = match u64::try_from(offset) {
        Ok(from_start) => from_start.min(length),
        Err(_) => length.saturating_sub(offset.unsigned_abs()),
    };
    piece.next = piece.offset;
    let mut log = BufReader::new(log);
    log.seek(io::SeekFrom::Start(piece.offset))?;

    let longest_line = if transcript.is_some() {
        LONGEST_MESSAGE
    } else {
        PIECE
    };
    // Counting from the end most likely began within a line.
    let mut is_partial_line = offset < 0 && piece.offset > 0;
    let mut bytes = Vec::new();
    while piece.next - piece.offset < PIECE {
        let mut line = Vec::new();
        if log
            .by_ref()
            .take(longest_line)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        piece.next += line.len() as u64;
        match &mut transcript {
            None => bytes.extend(line),
            Some(_) if is_partial_line => is_partial_line = false,
            Some(transcript) => {
                for said in transcript.read(&String::from_utf8_lossy(&line)) {
                    bytes.extend(said.to_string().into_bytes());
                }
            }
        }
    }
    piece.text = String::from_utf8_lossy(&bytes).into_owned();
    if piece.text.as_bytes() != bytes {
        piece.hex = Some(const_hex::encode(bytes));
    }
    piece.more |= piece.next < length;
    Ok(())
}
