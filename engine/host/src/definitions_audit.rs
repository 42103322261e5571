//! Making an event of every change to the settings, an agent, a flow or a skill.
//!
//! What is compared and kept is a file's text with its secrets masked. A mask carries four digits that
//! depend on the secret, so that a new value shows as a change.

use std::collections::{BTreeMap, HashMap};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use relevo_core::internal::Source;
use relevo_core::{Change, FileRecord, Result, Time};
use relevo_definitions::stamp::Stamp;
use relevo_projections::lineage::diff;

use crate::board::OpenBoard;
use crate::locking::lock;
use crate::record::Coverage;

/// Notices changes to one workspace's definitions.
pub struct DefinitionsAudit {
    board: Arc<OpenBoard>,
    /// How each file looked when it was last compared with the log.
    compared: Mutex<HashMap<String, Stamp>>,
}

impl DefinitionsAudit {
    /// It has compared nothing yet.
    pub fn new(board: Arc<OpenBoard>) -> Self {
        Self {
            board,
            compared: Mutex::default(),
        }
    }

    /// Records what has changed since the log last heard.
    pub fn notice(&self) -> Result<()> {
        let mut compared = lock(&self.compared);
        let workspace = &self.board.workspace;
        let files = workspace.definition_files();
        // In a workspace that has been moved, every file would seem to be gone.
        workspace.require_in_place()?;
        let Some(known) = self
            .board
            .engine
            .look(|state| state.definitions().cloned())?
        else {
            return self.notice_first(files);
        };
        for path in &files {
            let Some(stamp) = Stamp::of(&workspace.root.join(path)) else {
                continue;
            };
            if compared.get(path) != Some(&stamp) {
                if let Some(text) = self.text_if_new(path, &known) {
                    self.record(path, known.get(path), Some(&text), stamp.changed())?;
                }
                compared.insert(path.clone(), stamp);
            }
        }
        for (path, hash) in known.iter().filter(|(path, _)| !files.contains(*path)) {
            self.record(path, Some(hash), None, Time::now())?;
            compared.remove(path);
        }
        Ok(())
    }

    fn notice_first(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        let mut files = Vec::new();
        for path in paths {
            if let Some(text) = self.text_if_new(&path, &BTreeMap::new()) {
                files.push(FileRecord {
                    path,
                    bytes: text.len() as u64,
                    hash: self.board.keep(text.as_bytes())?,
                });
            }
        }
        if files.is_empty() {
            return Ok(());
        }
        self.board.announce(Change::DefinitionsNoticed { files })
    }

    /// The file's masked text, unless that is the one which the log knows.
    fn text_if_new(&self, path: &str, known: &BTreeMap<String, String>) -> Option<String> {
        let is_new =
            |text: &String| known.get(path) != Some(&blake3::hash(text.as_bytes()).to_string());
        let board_id = self.board.engine.log().board_id();
        let mask = |secret: &str| {
            let salted = [board_id.as_bytes(), secret.as_bytes()].concat();
            format!("[redacted {:.4}]", blake3::hash(&salted).to_hex())
        };
        // It is asked twice, so that no secret's command is run for a file that has not changed.
        let text = self
            .board
            .workspace
            .audited_text(path, &mask)
            .filter(is_new)?;
        Some(self.board.redactor().text(&text)).filter(is_new)
    }

    fn record(
        &self,
        path: &str,
        earlier: Option<&String>,
        text: Option<&str>,
        saved: Time,
    ) -> Result<()> {
        let board = &self.board;
        let before = earlier
            .map(|hash| board.recorded(hash))
            .transpose()?
            .flatten();
        // A value in it may have become a secret since.
        let before = board
            .redactor()
            .text(&String::from_utf8_lossy(&before.unwrap_or_default()));
        let changes = diff(before.as_bytes(), text.unwrap_or_default().as_bytes());
        board.announce(Change::DefinitionChanged {
            path: path.to_owned(),
            hash: text.map(|text| board.keep(text.as_bytes())).transpose()?,
            saved,
            author: self
                .agent_with_rights(path)?
                .or_else(|| self.committer(path)),
            // The text is kept beside the log, and is filled in when the event is read.
            diff: String::new(),
            diff_hash: board.keep(changes.as_bytes())?,
        })
    }

    /// The running attempt that the owner has allowed to write this file, if there is just one.
    fn agent_with_rights(&self, path: &str) -> Result<Option<String>> {
        let board = &self.board;
        let running = board.engine.look(|state| state.kept().iter().collect())?;
        let mut cards = board.engine.dossiers_of(running)?;
        cards.retain(|card| {
            let fields = card.claimed_fields();
            Coverage::of(&board.workspace, fields.dir.as_deref(), &fields.writes).covers(path)
        });
        let [card] = &cards[..] else {
            return Ok(None);
        };
        Ok(Some(format!(
            "{} (card {}), or someone while that ran",
            card.claimant(),
            card.status.id
        )))
    }

    /// The author of the file's last commit, if the file is as that commit left it.
    fn committer(&self, path: &str) -> Option<String> {
        let root = &self.board.workspace.root;
        // A Mac without its developer tools answers `git` with a dialog.
        root.ancestors()
            .find(|folder| folder.join(".git").exists())?;
        let git = |arguments: &[&str]| {
            let mut git = Command::new("git");
            git.args([
                "--literal-pathspecs",
                "--no-optional-locks",
                "-c",
                "core.fsmonitor=false",
            ]);
            git.args(arguments)
                .args(["--", path])
                .current_dir(root)
                .stdin(Stdio::null());
            // The author is then simply not known.
            let output = git.output().ok().filter(|output| output.status.success())?;
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        git(&["status", "--porcelain", "--ignored"]).filter(String::is_empty)?;
        git(&[
            "log",
            "-1",
            "--no-show-signature",
            "--format=%an (commit %h)",
        ])
        .filter(|author| !author.is_empty())
    }
}
