//! A card as a Markdown note.
//!
//! A note has three parts: the engine's text, a seal, and whatever a person has added. The seal is
//! a comment that lists a fingerprint of each line that the engine wrote. A line that is typed
//! anywhere above it is therefore known to be a person's, and is moved below it when the note is
//! written again.

mod front_matter;
mod markdown;
mod render;
mod seal;

use relevo_core::internal::{Dossier, composed};
use relevo_core::{Card, CardId, Time};

use self::seal::Seal;
use crate::local_time::format_local;

/// Invites a person to write below the seal.
const OWN_HEADING: &str = "## Your notes";
const LONGEST_NAME_BYTES: usize = 100;
const UUID_LENGTH: usize = 36;

/// The engine's part of a card's note.
pub struct Note {
    /// Where it belongs, from the board's folder.
    pub path: String,
    /// The card's uuid.
    pub uuid: String,
    text: String,
}

impl Note {
    /// The note of a card. One that ended before `archive_before` goes to the folder of that month.
    pub fn of(dossier: &Dossier, archive_before: Time) -> Self {
        let card = dossier.clone().card();
        let folder = if card.state.has_ended() && card.updated < archive_before {
            format!("archive/{}", format_local(card.updated, "%Y-%m"))
        } else {
            card.state.to_string()
        };
        // The board's own folder is one more level.
        let to_workspace = "../".repeat(folder.split('/').count() + 1);
        Self {
            path: format!("{folder}/{}", file_name(&card)),
            uuid: card.uuid.to_string(),
            text: render::text(dossier, &card, &to_workspace),
        }
    }

    /// The whole note, keeping all that a person has typed into `existing` and into stray `copies`
    /// of it.
    pub fn over(&self, existing: &str, copies: &[String]) -> String {
        let seal = Seal::of(&self.uuid, &self.text);
        let typed = seal.typed_in(existing);
        let mut own = typed.below;
        if own.trim().is_empty() {
            own = format!("\n{OWN_HEADING}\n\n");
        }
        let mut additions = typed.above;
        for copy in copies {
            let typed = seal.typed_in(copy);
            let below = typed.below.trim().trim_start_matches(OWN_HEADING).trim();
            let passages = [below.to_owned()].into_iter().chain(typed.above);
            additions.extend(passages.filter(|passage| !own.contains(passage)));
        }
        for addition in additions {
            own = format!("{}\n\n{addition}\n", own.trim_end());
        }
        format!("{}\n\n{seal}\n{own}", self.text)
    }

    /// Whether a person has typed anything into this text of the note.
    pub fn has_typing_in(&self, existing: &str) -> bool {
        let typed = Seal::of(&self.uuid, &self.text).typed_in(existing);
        !typed.above.is_empty()
            || !typed
                .below
                .trim()
                .trim_start_matches(OWN_HEADING)
                .is_empty()
    }

    /// The id and the uuid of the card whose note this is, if it is one.
    pub fn owner(text: &str) -> Option<(Option<CardId>, &str)> {
        let uuid = word_after(text, seal::OPENING).or_else(|| word_after(text, "card_uuid: "))?;
        if uuid.len() != UUID_LENGTH {
            return None;
        }
        // A person may have spoiled the id, and the uuid alone still tells whose note it is.
        let id = word_after(text, "card: ").and_then(|id| id.parse().ok());
        Some((id, uuid))
    }
}

/// The next word on the first line that starts with `prefix`.
fn word_after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = text.lines().find_map(|line| line.strip_prefix(prefix))?;
    rest.split_whitespace().next()
}

/// The id and the title, without what Windows, a sync service or a wiki link cannot take.
fn file_name(card: &Card) -> String {
    let is_unsafe = |c: char| !c.is_alphanumeric() && !"-_.,'()".contains(c);
    let pieces = card.fields.title.split(is_unsafe);
    let words: Vec<_> = pieces.filter(|word| !word.is_empty()).collect();
    let mut title = composed(&words.join(" "));
    title.truncate(title.floor_char_boundary(LONGEST_NAME_BYTES));
    let stem = format!("{} {}", card.id, title.trim_end_matches(['.', ' ']));
    format!("{}.md", stem.trim_end())
}
