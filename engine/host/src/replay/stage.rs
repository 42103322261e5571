//! Making a scratch copy look as the workspace did when a past attempt began.
//!
//! The card's paths are pointed at the copy, the files that the attempt did not see are removed,
//! and the recorded ones are put back. An attempt that had a git worktree is replayed in a clone of
//! the repository, at the commit that it started from.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use relevo_core::internal::{Worktree, covers, fixed_part, join_path, rebased};
use relevo_core::{Brief, CardSpec, Error, ErrorKind, FileRecord, Result};
use relevo_definitions::settings::SETTINGS_FILE;

use relevo_protocol::client::Client;
use relevo_runner::{Place, check_out_for_replay, describe_file, repository_of};

use super::past::PastAttempt;
use super::request::ReplayRequest;
use super::scratch::{Extent, Scratch, cannot_copy};
use crate::confinement::workspace_guard;
use crate::rehearsal::{Recorded, Rehearsal};

/// A past attempt, with the copy in which it is to run again.
pub(super) struct Stage<'a> {
    pub client: &'a Client,
    pub request: ReplayRequest,
    pub past: PastAttempt,
    pub scratch: Scratch,
}

/// The folder from which a card's paths start. `None` stands for the top of the workspace.
#[derive(Default)]
struct CardFolder {
    real: Option<String>,
    in_copy: Option<String>,
}

impl<'a> Stage<'a> {
    /// Copies the workspace as it is today.
    pub fn new(client: &'a Client, request: ReplayRequest, past: PastAttempt) -> Result<Self> {
        let workspace = &client.workspace;
        let may_be_partial = past.keeps_to_declared && !request.whole && request.dir.is_none();
        let extent = if may_be_partial {
            Extent::least_for(workspace)
        } else {
            Extent::Whole
        };
        let scratch = Scratch::copy_of(workspace.clone(), request.dir.as_deref(), extent)?;
        Ok(Self {
            client,
            request,
            past,
            scratch,
        })
    }

    /// Where today's version of a recorded file is. For one of a worktree, that is in the owner's checkout.
    pub fn file_today(&self, recorded: &str) -> PathBuf {
        let file = self.client.workspace.root.join(recorded);
        match &self.past.plan.worktree {
            Some(tree) => rebased(&file, &tree.path, repository_of(&tree.source)),
            None => file,
        }
    }

    /// The place in the copy of a recorded path.
    pub fn place(&self, recorded: &str) -> String {
        self.scratch.place(recorded)
    }

    /// Puts the copy in the recorded state, and returns the attempt of `card` that works on it.
    pub fn set(&mut self, mut card: CardSpec) -> Result<Rehearsal> {
        self.check_out_worktree()?;
        self.point_at_copy(&mut card).map_err(cannot_copy)?;
        self.remove_unseen_files(&card).map_err(cannot_copy)?;
        self.restore_inputs(&card)?;
        self.scratch.confine_settings().map_err(cannot_copy)?;
        let recorded = match &self.past.row.brief {
            Some(brief) if !self.request.current => Some(self.restore_agent(brief)?),
            _ => None,
        };
        let card_file = self.scratch.redirect(&self.past.plan.card_file.to_string());
        Ok(Rehearsal {
            card: standing_alone(card),
            // Only a quote or a backslash in the copy's path breaks the JSON. The attempt then
            // still learns of its card's main fields, which the rehearsal fills in.
            card_file: serde_json::from_str(&card_file).unwrap_or_default(),
            attempt: self.past.row.attempt,
            env: self.past.plan.env.clone(),
            needs_setup: self.past.plan.worktree.is_some(),
            recorded,
            redirects: self.scratch.redirects.clone(),
            real_keys: self.scratch.real_keys(),
            harness: self.request.harness.clone(),
            model: self.request.model.clone(),
        })
    }

    fn check_out_worktree(&self) -> Result<()> {
        let Some(tree) = &self.past.plan.worktree else {
            return Ok(());
        };
        let path = self
            .scratch
            .root
            .join(self.place(&tree.path.to_string_lossy()));
        // Attempts of format 1 did not note their commit.
        let commit = self.past.commit.as_deref().unwrap_or("HEAD");
        let guard = workspace_guard(&self.client.workspace);
        check_out_for_replay(
            &Worktree {
                path,
                ..tree.clone()
            },
            commit,
            &guard,
        )
        .map_err(|cause| {
            Error::refused(format!(
                "the attempt cannot be replayed at its commit, {commit:.12}: {cause}"
            ))
        })
    }

    fn point_at_copy(&mut self, card: &mut CardSpec) -> io::Result<()> {
        let folder = match &card.dir {
            Some(dir) => self.relocate_folder(dir)?,
            None => CardFolder::default(),
        };
        for path in card.inputs.iter_mut().chain(&mut card.body_file) {
            self.relocate_input(path, &folder)?;
        }
        for path in &mut card.outputs {
            let place = self.relocate(path, &folder);
            self.scratch.detach(fixed_part(&place))?;
        }
        if let Some(item) = card.env.get_mut("RELEVO_ITEM") {
            self.relocate_input(item, &folder)?;
        }
        card.dir = folder.in_copy;

        let texts = [
            &mut card.run,
            &mut card.when,
            &mut card.check,
            &mut card.body,
        ];
        for text in texts
            .into_iter()
            .flatten()
            .chain(card.env.values_mut())
            .chain(&mut card.reads)
        {
            *text = self.scratch.redirect(text);
        }
        Ok(())
    }

    fn relocate_folder(&mut self, recorded: &str) -> io::Result<CardFolder> {
        let real = recorded.to_owned();
        self.scratch.bring_in(&real)?;
        self.scratch.add_redirect(&real);
        let place = self.scratch.place(&real);
        self.scratch.detach(&place)?;
        Ok(CardFolder {
            real: Some(real),
            in_copy: if place.is_empty() { None } else { Some(place) },
        })
    }

    fn relocate_input(&mut self, path: &mut String, folder: &CardFolder) -> io::Result<()> {
        // If the attempt recorded no inputs, today's files are all that there is.
        if self.past.row.inputs.is_empty() {
            let real = join_path(folder.real.as_deref(), path);
            self.scratch.bring_in(fixed_part(&real))?;
        }
        let place = self.relocate(path, folder);
        // A program that searches a folder would not follow a link to it.
        if self.scratch.root.join(fixed_part(&place)).is_dir() {
            self.scratch.detach(fixed_part(&place))?;
        }
        Ok(())
    }

    /// Rewrites one of the card's paths, unless it leads to the right place in the copy as it is. Returns
    /// that place.
    fn relocate(&mut self, path: &mut String, folder: &CardFolder) -> String {
        let real = join_path(folder.real.as_deref(), path);
        let place = self.scratch.place(&real);
        self.scratch.add_redirect(fixed_part(&real));
        if path.starts_with('/') || join_path(folder.in_copy.as_deref(), path) != place {
            *path = format!("{}/{place}", self.scratch.root.display());
        }
        place
    }

    /// Removes the files that an input folder or glob has gained since, and the outputs, which must
    /// be written anew.
    fn remove_unseen_files(&self, card: &CardSpec) -> io::Result<()> {
        let root = &self.scratch.root;
        let recorded = self.past.row.inputs.iter();
        let recorded: BTreeSet<_> = recorded.map(|file| self.place(&file.path)).collect();
        let inputs = self.places_of(card, &card.inputs);

        let place = Place::new(root, None);
        let mut files = Vec::new();
        for input in &inputs {
            if recorded.iter().any(|file| covers(input, file)) {
                files.extend(place.files(input).iter().map(|file| place.spelled(file)));
            }
        }
        for output in self.places_of(card, &card.outputs) {
            // What an output folder or glob held before is not recorded, so it stays as it is today.
            let is_also_input = inputs.iter().any(|input| covers(input, &output));
            if root.join(&output).is_file() && !is_also_input {
                files.push(output);
            }
        }
        for file in files {
            if !recorded.contains(&file) && file != SETTINGS_FILE {
                self.scratch.remove(&file)?;
            }
        }
        Ok(())
    }

    /// The places of some paths of a card that already points at the copy.
    fn places_of(&self, card: &CardSpec, paths: &[String]) -> Vec<String> {
        let top = format!("{}/", self.scratch.root.display());
        let place_of = |path: &String| {
            let path = join_path(card.dir.as_deref(), path);
            path.strip_prefix(&top).unwrap_or(&path).to_owned()
        };
        paths.iter().map(place_of).collect()
    }

    fn restore_inputs(&self, card: &CardSpec) -> Result<()> {
        let outputs = self.places_of(card, &card.outputs);
        let row = &self.past.row;
        for file in row.inputs.iter().chain(&row.overwrote) {
            let place = self.place(&file.path);
            if self.request.fresh.contains(&file.path) {
                // The copy has today's files already, but for those of a worktree.
                if self.past.plan.worktree.is_some()
                    && let Ok(today) = fs::read(self.file_today(&file.path))
                {
                    self.scratch.put(&place, &today).map_err(cannot_copy)?;
                }
                continue;
            }
            let is_only_read = !outputs.iter().any(|output| covers(output, &place));
            if is_only_read
                && describe_file(&self.scratch.root, &place)
                    .is_some_and(|today| today.hash == file.hash)
            {
                continue;
            }
            let content = self.content_of(file)?;
            self.scratch.put(&place, &content).map_err(cannot_copy)?;
        }
        Ok(())
    }

    /// Of a large or an old file only the hash is kept, but the file itself may not have changed.
    fn content_of(&self, file: &FileRecord) -> Result<Vec<u8>> {
        let error = match self.client.content(&file.hash) {
            Ok(content) => return Ok(content),
            Err(error) => error,
        };
        match fs::read(self.client.workspace.root.join(&file.path)) {
            Ok(today) if blake3::hash(&today).to_string() == file.hash => Ok(today),
            _ => Err(not_kept(&format!("input {}", file.path), error)),
        }
    }

    /// Puts the recorded profile in the copy, and fetches the recorded prompt.
    fn restore_agent(&self, brief: &Brief) -> Result<Recorded> {
        let entries = self.client.workspace.agents.entries();
        let file = match entries.iter().find(|entry| entry.name == brief.agent) {
            Some(entry) => entry.file.clone(),
            None => format!("agents/{}.md", brief.agent),
        };
        let profile = self.client.content(&brief.profile);
        let profile = profile.map_err(|error| not_kept("profile", error))?;
        self.scratch.put(&file, &profile).map_err(cannot_copy)?;
        let prompt = self.client.content(&brief.prompt);
        let prompt = prompt.map_err(|error| not_kept("prompt", error))?;
        Ok(Recorded {
            brief: brief.clone(),
            prompt: String::from_utf8_lossy(&prompt).into_owned(),
        })
    }
}

/// The card without what concerns other cards or people, which has no part in one attempt.
fn standing_alone(card: CardSpec) -> CardSpec {
    CardSpec {
        after: Vec::new(),
        derives_from: Vec::new(),
        locks: Vec::new(),
        key: None,
        at: None,
        hold: false,
        flow: None,
        reuse: false,
        escalate: None,
        isolation: None,
        merge: None,
        base: None,
        record: Some(false),
        max_attempts: Some(1),
        ..card
    }
}

/// Explains that a recorded content was not found. Any other error is returned as it is.
fn not_kept(what: &str, error: Error) -> Error {
    if error.kind() != ErrorKind::NotFound {
        return error;
    }
    let message = format!(
        "the attempt cannot be replayed: its {what} is no longer as it was, and only its hash is kept"
    );
    Error::refused(message).with_hint(error.hint().unwrap_or_default())
}
