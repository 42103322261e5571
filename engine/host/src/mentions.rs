//! The recorded contents that an event names.

use std::ops::ControlFlow;

use relevo_core::{Change, Event, Log, Result, Seq};

/// What a content is to the event that names it.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// A version of a file that a card declared, or of the shared memory.
    DeclaredFile,
    /// A version of a file that the record of changes has, which no card need have declared.
    RecordedFile,
    Prompt,
    /// A profile or a skill as an agent was given it.
    Instructions,
    /// The masked text of a definition, or its diff.
    Definition,
    /// A list of paths and hashes, which lasts as long as the log.
    List,
}

/// One content that an event names.
pub struct Mention {
    pub hash: blake3::Hash,
    pub part: Part,
    /// The file that has it, if it is a file's.
    pub path: Option<String>,
}

/// All that the event names, also through its lists.
fn mentions_in(log: &Log, change: &Change) -> Result<Vec<Mention>> {
    let mut mentions = Vec::new();
    let mut note = |hash: &str, part, path: Option<&String>| {
        // Text that is no hash names no recorded file.
        if let Ok(hash) = hash.parse() {
            let path = path.cloned();
            mentions.push(Mention { hash, part, path });
        }
    };
    let mut list = None;

    match change {
        // It only identifies the files that a flow has seen, and would keep them for ever.
        Change::FlowNoticed { .. } => return Ok(Vec::new()),
        Change::Briefed { brief } => {
            note(&brief.prompt, Part::Prompt, None);
            note(&brief.profile, Part::Instructions, None);
        }
        Change::SkillLoaded { hash, .. } => note(hash, Part::Instructions, None),
        Change::Started { input_list, .. } => list = input_list.as_ref(),
        Change::DefinitionsNoticed { files } => {
            for file in files {
                note(&file.hash, Part::Definition, Some(&file.path));
            }
        }
        Change::DefinitionChanged {
            path,
            hash,
            diff_hash,
            ..
        } => {
            for hash in hash.iter().chain([diff_hash]) {
                note(hash, Part::Definition, Some(path));
            }
        }
        Change::FilesChanged { changes } | Change::Undone { changes, .. } => {
            list = Some(&changes.list);
            for change in log.listed_changes(changes)?.unwrap_or_default() {
                for hash in change.states().filter_map(|state| state.hash.as_ref()) {
                    for path in change.paths() {
                        note(hash, Part::RecordedFile, Some(path));
                    }
                }
            }
        }
        _ => {}
    }
    for file in change.files() {
        note(&file.hash, Part::DeclaredFile, Some(&file.path));
    }
    if let Some(list) = list {
        for hash in log.parts_of_list(list)?.iter().chain([list]) {
            note(hash, Part::List, None);
        }
    }
    Ok(mentions)
}

/// Calls `visit` with each event after `seq`, and with all that it names.
pub fn scan_mentions(
    log: &Log,
    seq: Seq,
    mut visit: impl FnMut(&Event, Vec<Mention>),
) -> Result<()> {
    let mut outcome = Ok(());
    log.scan(seq, |event| match mentions_in(log, &event.change) {
        Ok(mentions) => {
            visit(&event, mentions);
            ControlFlow::Continue(())
        }
        Err(error) => {
            outcome = Err(error);
            ControlFlow::Break(())
        }
    })?;
    outcome
}
