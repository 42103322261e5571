//! Who may read a recorded content.
//!
//! The record has a copy of every file in an agent's folder. A token that may read the board must not
//! thereby read the whole vault, so others than the owner get only what a card declared or was given.

use std::collections::HashSet;
use std::fs;
use std::sync::Mutex;

use relevo_core::{Result, Seq};
use relevo_protocol::tokens::TokenRole;

use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::locking::lock;
use crate::mentions::{Part, scan_mentions};

/// The contents that are not for the owner alone. It is filled when someone else first asks.
#[derive(Default)]
pub struct Readable(Mutex<Declared>);

#[derive(Default)]
struct Declared {
    /// The last event that has been read.
    upto: Seq,
    hashes: HashSet<blake3::Hash>,
}

impl Readable {
    /// Whether the caller may have the content with this hash.
    pub fn allows(&self, board: &OpenBoard, caller: &Caller, hash: &str) -> Result<bool> {
        if caller.role == Some(TokenRole::Owner) {
            return Ok(true);
        }
        let Ok(hash) = hash.parse() else {
            return Ok(false);
        };
        let mut declared = lock(&self.0);
        if !declared.hashes.contains(&hash) {
            scan_mentions(board.engine.log(), declared.upto, |event, mentions| {
                declared.upto = event.seq;
                let open_to_all =
                    |part| matches!(part, Part::DeclaredFile | Part::Prompt | Part::Instructions);
                let mentions = mentions
                    .into_iter()
                    .filter(|mention| open_to_all(mention.part));
                declared.hashes.extend(mentions.map(|mention| mention.hash));
            })?;
        }
        Ok(declared.hashes.contains(&hash) || is_of_a_skill(board, &hash))
    }
}

/// A remote worker fetches the files of its agent's skills, which no event names.
fn is_of_a_skill(board: &OpenBoard, hash: &blake3::Hash) -> bool {
    let workspace = &board.workspace;
    let has_it = |file: String| {
        fs::read(workspace.root.join(file)).is_ok_and(|content| blake3::hash(&content) == *hash)
    };
    workspace.skill_files().into_iter().any(has_it)
}
