//! Setting the scene of a past attempt in a scratch copy.

use std::{fs, io};

use relevo_core::internal::{covers, fixed_part, join_path};
use relevo_core::{CardSpec, Error, ErrorKind, FileRecord, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_projections::attempts::AttemptRow;
use relevo_runner::expand;

use super::scratch::Scratch;
use relevo_protocol::client::Client;

pub struct Stage<'a> {
    pub client: &'a Client,
    pub scratch: &'a Scratch,
    pub then: &'a AttemptRow,
    /// Inputs that are taken as they are today.
    pub fresh: Vec<String>,
    /// The card's own worktree, which the replay does without, and the repository that it was a tree of.
    pub worktree: Option<(String, String)>,
}

pub fn trouble(error: io::Error) -> Error {
    Error::new(
        ErrorKind::Failed,
        format!("cannot make the scratch copy: {error}"),
    )
    .with_hint("--dir names another place for it")
}

impl Stage<'_> {
    /// Where a recorded path would be without the worktree.
    pub fn real(&self, recorded: &str) -> String {
        match &self.worktree {
            Some((tree, top)) if covers(tree, recorded) => {
                join_path(None, &format!("{top}{}", &recorded[tree.len()..]))
            }
            _ => recorded.to_owned(),
        }
    }

    pub fn place(&self, recorded: &str) -> String {
        self.scratch.place(&self.real(recorded))
    }

    /// Puts the recorded inputs back, takes the outputs away, and returns the card that works on those.
    pub fn set(&self, mut card: CardSpec) -> Result<CardSpec> {
        let (scratch, real_dir) = (self.scratch, card.dir.take().map(|dir| self.real(&dir)));
        real_dir
            .iter()
            .try_for_each(|dir| scratch.bring_in(dir))
            .map_err(trouble)?;
        real_dir.iter().for_each(|dir| scratch.stand_in_for(dir));
        let dir = real_dir
            .as_ref()
            .map(|dir| scratch.place(dir))
            .filter(|dir| !dir.is_empty());
        let relocate = |path: &mut String, is_read: bool| {
            let real = join_path(real_dir.as_deref(), path);
            if is_read && self.then.inputs.is_empty() {
                scratch.bring_in(fixed_part(&real))?;
            }
            scratch.stand_in_for(fixed_part(&real));
            scratch.own_path(fixed_part(&scratch.place(&real)))?;
            if path.starts_with('/') || join_path(dir.as_deref(), path) != scratch.place(&real) {
                *path = format!("{}/{}", scratch.root.display(), scratch.place(&real));
            }
            Ok(())
        };
        let read = card
            .inputs
            .iter_mut()
            .chain(&mut card.body_file)
            .map(|path| (path, true));
        read.chain(card.outputs.iter_mut().map(|path| (path, false)))
            .try_for_each(|(path, is_read)| relocate(path, is_read))
            .map_err(trouble)?;
        card.env
            .get_mut("RELEVO_ITEM")
            .into_iter()
            .try_for_each(|item| relocate(item, true))
            .map_err(trouble)?;
        for text in [
            &mut card.run,
            &mut card.when,
            &mut card.check,
            &mut card.body,
        ]
        .into_iter()
        .flatten()
        .chain(card.env.values_mut())
        {
            *text = scratch.redirect(text);
        }
        card.dir = dir;
        self.clear(&card).map_err(trouble)?;
        for input in self
            .then
            .inputs
            .iter()
            .chain(&self.then.overwrote)
            .filter(|file| !self.fresh.contains(&file.path))
        {
            scratch
                .put(&self.place(&input.path), &self.content_of(input)?)
                .map_err(trouble)?;
        }
        scratch.confine_settings().map_err(trouble)?;
        // What concerns other cards, or people, has no part in one attempt.
        let (after, derives_from, locks) = Default::default();
        Ok(CardSpec {
            after,
            derives_from,
            locks,
            key: None,
            at: None,
            hold: false,
            flow: None,
            review: None,
            escalate: None,
            isolation: None,
            max_attempts: Some(1),
            ..card
        })
    }

    /// A folder or glob may have gained files since, and an output must be written anew.
    fn clear(&self, card: &CardSpec) -> io::Result<()> {
        let recorded: Vec<_> = self
            .then
            .inputs
            .iter()
            .map(|file| self.place(&file.path))
            .collect();
        let in_copy = |path: &String| {
            let path = join_path(card.dir.as_deref(), path);
            path.strip_prefix(&format!("{}/", self.scratch.root.display()))
                .map_or(path.clone(), str::to_owned)
        };
        let inputs: Vec<_> = card.inputs.iter().map(in_copy).collect();
        let was_read = inputs
            .iter()
            .filter(|input| recorded.iter().any(|file| covers(input, file)))
            .cloned();
        // What an output folder or glob held before is not recorded, so it stays as it is today.
        let written = card.outputs.iter().map(in_copy).filter(|path| {
            self.scratch.root.join(path).is_file()
                && !inputs.iter().any(|input| covers(input, path))
        });
        let files = was_read
            .flat_map(|input| expand(&self.scratch.root, None, &input))
            .chain(written);
        files
            .filter(|file| !recorded.contains(file) && file != SETTINGS_FILE)
            .try_for_each(|file| self.scratch.remove(&file))
    }

    fn content_of(&self, input: &FileRecord) -> Result<Vec<u8>> {
        let unchanged = || {
            fs::read(self.client.workspace.root.join(&input.path))
                .ok()
                .filter(|now| blake3::hash(now).to_string() == input.hash)
        };
        self.client.content(&input.hash).or_else(|error| {
            unchanged().ok_or_else(|| lost(&format!("input {}", input.path), error))
        })
    }
}

pub fn lost(what: &str, error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::refused(format!(
            "the attempt cannot be replayed: its {what} is no longer as it was, and only its hash is kept"
        ))
        .with_hint(error.hint().unwrap_or_default()),
        _ => error,
    }
}
