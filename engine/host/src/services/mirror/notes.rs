//! Finding, moving and merging the notes in the board's folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use relevo_core::{CardId, CardState, Time};
use relevo_definitions::rewrite::{move_file, rewrite};
use relevo_definitions::text::decode_lossy;
use relevo_projections::note::Note;
use walkdir::{DirEntry, WalkDir};

use crate::services::inbox::{INBOX, TAKEN};

pub(super) const ARCHIVE: &str = "archive";
const STRAYS: &str = "archive/strays";

/// The paths of the notes that claim to be each card's, from the board's folder.
pub(super) type Listing = BTreeMap<CardId, Vec<String>>;

/// To save reading them all, a note is taken for what its name says unless another has that id.
pub(super) fn list_notes(folder: &Path, cards: CardId) -> Listing {
    let mut by_name = BTreeMap::<Option<CardId>, Vec<String>>::new();
    for path in markdown_files(folder) {
        by_name
            .entry(id_in_name(&path, cards))
            .or_default()
            .push(path);
    }
    let mut listing = Listing::new();
    for (named, paths) in by_name {
        let is_trusted = named.is_some() && paths.len() == 1;
        for path in paths {
            let id = if is_trusted {
                named
            } else {
                id_in_text(&folder.join(&path), named)
            };
            if let Some(id) = id {
                listing.entry(id).or_default().push(path);
            }
        }
    }
    listing
}

/// A folder that cannot be listed shows when one of its notes is next written.
fn markdown_files(folder: &Path) -> impl Iterator<Item = String> {
    let is_listed = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_put_away = entry.path().ends_with(TAKEN) || entry.path().ends_with(STRAYS);
        entry.depth() == 0 || !(is_hidden || is_put_away)
    };
    let files = WalkDir::new(folder)
        .into_iter()
        .filter_entry(is_listed)
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let paths = files
        .filter_map(move |file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    paths.filter(|path| path.ends_with(".md"))
}

/// The id at the start of a name like `done/12 Title.md`.
fn id_in_name(path: &str, cards: CardId) -> Option<CardId> {
    if path.starts_with(INBOX) {
        return None;
    }
    let (_folder, name) = path.strip_suffix(".md")?.rsplit_once('/')?;
    let id = name.split(' ').next()?.parse().ok()?;
    if (1..=cards).contains(&id) {
        Some(id)
    } else {
        None
    }
}

/// `None` if the file is no card's note.
fn id_in_text(file: &Path, named: Option<CardId>) -> Option<CardId> {
    let (id, _uuid) = Note::owner(&text_of(file).ok()?)?;
    id.or(named)
}

fn text_of(file: &Path) -> io::Result<String> {
    Ok(decode_lossy(&fs::read(file)?))
}

/// A note of the card that is not where the card's note belongs.
struct Stray<'a> {
    path: &'a str,
    text: String,
}

/// Moves the card's note to where it belongs, brings it up to date, and folds any copies into it.
pub(super) fn place(folder: &Path, note: &Note, known: &[String]) -> io::Result<()> {
    let target = folder.join(&note.path);
    let mut copies = Vec::new();
    for path in known {
        // One that has gone since it was listed is no copy.
        let text = text_of(&folder.join(path)).unwrap_or_default();
        match Note::owner(&text) {
            Some((_, uuid)) if uuid != note.uuid => set_aside(folder, path)?,
            Some(_) if *path != note.path => copies.push(Stray { path, text }),
            _ => {}
        }
    }
    copies.sort_by_key(|copy| copy.path.starts_with(INBOX));
    if !target.exists() && !copies.is_empty() {
        move_file(&folder.join(copies.remove(0).path), &target)?;
    }
    // The inbox says what is wrong with a copy that is put there.
    copies.retain(|copy| !copy.path.starts_with(INBOX));
    let texts: Vec<_> = copies.iter().map(|copy| copy.text.clone()).collect();
    rewrite(&target, |existing| {
        let existing = decode_lossy(existing.unwrap_or_default());
        Ok(note.over(&existing, &texts).into_bytes())
    })?;
    for copy in copies {
        let file = folder.join(copy.path);
        // One that has been typed in meanwhile stays for the next pass.
        if text_of(&file).is_ok_and(|text| text == copy.text) {
            fs::remove_file(file)?;
        }
    }
    Ok(())
}

/// Where the card's note is, if it is still in the folder of some state and under its name.
pub(super) fn find_by_name(folder: &Path, note: &Note) -> Option<String> {
    let (_folder, name) = note.path.rsplit_once('/')?;
    let mut paths = CardState::ALL.iter().map(|state| format!("{state}/{name}"));
    paths.find(|path| folder.join(path).exists())
}

/// Removes the notes of a card that needs none, unless a person has typed in one. Returns whether
/// none is left.
pub(super) fn discard(folder: &Path, note: &Note, known: &[String]) -> io::Result<bool> {
    for path in known {
        let text = text_of(&folder.join(path))?;
        let is_its_own = Note::owner(&text).is_some_and(|(_, uuid)| uuid == note.uuid);
        if !is_its_own || note.has_typing_in(&text) {
            return Ok(false);
        }
    }
    for path in known {
        fs::remove_file(folder.join(path))?;
    }
    Ok(true)
}

/// For the note of a card that this board does not have, as after a restore.
pub(super) fn set_aside(folder: &Path, path: &str) -> io::Result<()> {
    let aside = folder.join(STRAYS).join(Time::now().millis().to_string());
    move_file(&folder.join(path), &aside.join(path))
}
