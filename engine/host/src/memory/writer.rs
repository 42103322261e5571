//! The one way in which the engine changes a file of the memory.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use relevo_core::internal::{Command, Source, composed};
use relevo_core::{Change, Error, FileRecord, Result};
use relevo_definitions::memory;
use relevo_definitions::rewrite::rewrite;
use relevo_definitions::stamp::Stamp;
use relevo_definitions::text::edit_as_saved;
use relevo_runner::describe_file;

use crate::adding::Author;
use crate::board::OpenBoard;
use crate::confinement::{guard_for, workspace_guard};
use crate::locking::lock;

/// Of a larger file, only the hash is recorded.
const LARGEST_KEPT: u64 = 1 << 20;

type Stamps = HashMap<String, Stamp>;

/// Writes the memory, and records what others have written there.
pub struct MemoryWriter {
    pub board: Arc<OpenBoard>,
    /// How each file looked when it was last compared with the log. Holding it is the turn to write.
    stamps: Mutex<Stamps>,
}

impl MemoryWriter {
    /// It has yet to look at the files.
    pub fn new(board: Arc<OpenBoard>) -> Self {
        Self {
            board,
            stamps: Mutex::default(),
        }
    }

    /// Replaces a file's text with what `change` makes of it, and records that as `what`. If the
    /// file is saved meanwhile, `change` is asked again. Returns whether anything changed.
    pub fn write(
        &self,
        author: Author,
        path: &str,
        what: &str,
        mut change: impl FnMut(&str) -> String,
    ) -> Result<bool> {
        let mut stamps = lock(&self.stamps);
        // First, so that a person's edit is not put down to this author.
        self.record_edits(&mut stamps)?;
        let file = self.board.workspace.root.join(path);
        self.require_in_reach(author, &file)?;
        let mut content = Vec::new();
        let rewritten = rewrite(&file, |old| {
            content = edit_as_saved(old.unwrap_or_default(), path, &mut change)
                .map_err(io::Error::other)?;
            Ok(content.clone())
        });
        let has_changed = rewritten.map_err(|error| {
            error
                .downcast::<Error>()
                .unwrap_or_else(|error| Error::io("write", &file, error))
        })?;
        if has_changed {
            let written = Change::MemoryWritten {
                files: vec![self.keep(path, &content)?],
                text: what.to_owned(),
            };
            self.board
                .engine
                .command(author.actor, Command::Remember(author.attempt, written))?;
        }
        Ok(has_changed)
    }

    /// Records the files that have been edited, added or removed without the engine.
    pub fn notice_edits(&self) -> Result<()> {
        self.record_edits(&mut lock(&self.stamps))
    }

    /// An agent may have put a link in a file's place. A person's own save may go through a linked
    /// `.memory`, since that is how several workspaces share one.
    fn require_in_reach(&self, author: Author, file: &Path) -> Result<()> {
        let guard = guard_for(&self.board, author.attempt)?;
        let folder = self.board.workspace.root.join(memory::MEMORY);
        let mut path = file.to_owned();
        if author.attempt.is_none()
            && let (Ok(real), Ok(inside)) = (folder.canonicalize(), file.strip_prefix(&folder))
        {
            path = real.join(inside);
        }
        let outcome = guard.require_no_link_out(&path);
        outcome.map_err(|error| {
            Error::invalid(format!("{} cannot be written: {error}", file.display()))
        })
    }

    fn record_edits(&self, known: &mut Stamps) -> Result<()> {
        let present = self.stamps_now();
        // With no file at all, the log may still hold some that have been removed.
        if present == *known && !present.is_empty() {
            return Ok(());
        }
        let mut recorded = self.board.engine.look(|state| state.memory().clone())?;
        let mut files = Vec::new();
        for (path, stamp) in &present {
            let recorded_hash = recorded.remove(&composed(path));
            if known.get(path) != Some(stamp) {
                files.extend(self.new_version(path, recorded_hash)?);
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let removed: Vec<_> = recorded.into_keys().collect();
        if !files.is_empty() || !removed.is_empty() {
            self.board.command(Command::Remember(
                None,
                Change::MemoryEdited { files, removed },
            ))?;
        }
        *known = present;
        Ok(())
    }

    fn stamps_now(&self) -> Stamps {
        let root = &self.board.workspace.root;
        let mut stamps = Stamps::new();
        for path in memory::files(root) {
            if let Some(stamp) = Stamp::of(&root.join(&path)) {
                stamps.insert(path, stamp);
            }
        }
        stamps
    }

    /// Keeps the file's content, if that differs from what the log has.
    fn new_version(&self, path: &str, recorded_hash: Option<String>) -> Result<Option<FileRecord>> {
        let root = &self.board.workspace.root;
        let Some(file) = describe_file(root, path) else {
            return Ok(None);
        };
        if Some(&file.hash) == recorded_hash.as_ref() {
            return Ok(None);
        }
        if file.bytes <= LARGEST_KEPT
            && let Ok(content) = workspace_guard(&self.board.workspace).read(&root.join(path))
        {
            return self.keep(path, &content).map(Some);
        }
        Ok(Some(file))
    }

    fn keep(&self, path: &str, content: &[u8]) -> Result<FileRecord> {
        if !self.board.redactor().finds_secret(content) {
            self.board.keep(content)?;
        }
        Ok(FileRecord {
            path: composed(path),
            bytes: content.len() as u64,
            hash: blake3::hash(content).to_string(),
        })
    }
}
