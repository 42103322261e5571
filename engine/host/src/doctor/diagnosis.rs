//! What a check has found, and where.

use std::fs;

use relevo_core::{Error, Reason};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::Workspace;
use serde::Serialize;

/// How much a diagnosis matters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// All is well with what was checked.
    Ok,
    /// It works, but perhaps not as it was meant to.
    Warning,
    /// Something will fail.
    Error,
}

/// One finding of `relevo doctor`.
#[derive(Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    /// How much it matters.
    pub level: Level,
    /// A stable name, for scripts.
    pub code: String,
    /// What was found.
    pub message: String,
    /// The file to correct, from the workspace.
    pub file: Option<String>,
    /// The line in that file, counted from one.
    pub line: Option<usize>,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Diagnosis {
    /// One with no place and no hint.
    pub fn new(level: Level, code: &str, message: impl Into<String>) -> Self {
        Self {
            level,
            code: code.to_owned(),
            message: message.into(),
            file: None,
            line: None,
            hint: None,
        }
    }

    pub(super) fn ok(code: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Ok, code, message)
    }

    pub(super) fn warning(code: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Warning, code, message)
    }

    pub(super) fn error(code: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Error, code, message)
    }

    /// An error, with its own place and hint.
    pub fn of_error(code: &str, error: &Error) -> Self {
        let mut diagnosis = Self::error(code, error.message());
        diagnosis.hint = error.hint().map(str::to_owned);
        // A place is a file, which a line and a column may follow.
        let mut place = error.place().unwrap_or_default().split(':');
        diagnosis.file = place
            .next()
            .filter(|file| !file.is_empty())
            .map(str::to_owned);
        diagnosis.line = place.next().and_then(|line| line.parse().ok());
        diagnosis
    }

    /// The same as a warning, for what a definition's reader has let pass.
    pub(super) fn of_doubt(code: &str, doubt: &Error) -> Self {
        Self {
            level: Level::Warning,
            ..Self::of_error(code, doubt)
        }
    }

    /// One with the reason's code, message and hint.
    pub fn of_reason(level: Level, reason: Reason) -> Self {
        Self {
            hint: reason.hint,
            ..Self::new(level, &reason.code.to_string(), reason.message)
        }
    }

    /// Adds what to do about it.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub(super) fn in_file(mut self, file: &str) -> Self {
        self.file = Some(file.to_owned());
        self
    }

    /// Places it at the first line of the settings that has this text, and is no comment.
    pub fn in_settings(mut self, workspace: &Workspace, near: &str) -> Self {
        // Settings that cannot be read have their own diagnosis, and this one then has no line.
        let text = fs::read_to_string(workspace.root.join(SETTINGS_FILE)).unwrap_or_default();
        let index = text
            .lines()
            .position(|line| line.contains(near) && !line.trim_start().starts_with('#'));
        self.line = index.map(|index| index + 1);
        self.in_file(SETTINGS_FILE)
    }
}
