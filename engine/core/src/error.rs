//! The one error type: a kind that says what a caller can do, a cause, a place and a hint.
//!
//! It is also what travels as JSON between a server and its clients. The details are boxed, so that
//! a `Result` stays small on the paths that succeed.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is wrong. Nothing changed.
    Invalid,
    /// The input names a card that does not exist. Nothing changed.
    NotFound,
    /// The token is stale, the card is in another state, or the caller may not do this. Nothing changed.
    Refused,
    /// The work was examined and did not pass.
    Failed,
    /// Another process holds the store.
    Busy,
    /// The store cannot be used at the moment. A change may or may not have been recorded.
    Unavailable,
    /// The store is damaged, cut short or of a newer format. It was left as found.
    Damaged,
}

/// A cause, with its place and a next step where they are known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(inline))]
struct Details {
    kind: ErrorKind,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    place: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    /// Set if the store is not damaged, but was written by a newer version.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    newer_format: bool,
}

impl Error {
    /// An error with a cause alone.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            place: None,
            hint: None,
            index: None,
            newer_format: false,
        }))
    }

    /// What can be done about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file and line, or the flag, that holds the mistake.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// The next step.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Which card of a batch holds the mistake, counting from 0.
    pub fn index(&self) -> Option<usize> {
        self.0.index
    }
}

internal!(
    #[doc(hidden)]
    impl Error {
        /// An error of kind `Invalid`.
        fn invalid(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::Invalid, message)
        }

        /// An error of kind `Refused`.
        fn refused(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::Refused, message)
        }

        /// An error of kind `Unavailable`.
        fn unavailable(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::Unavailable, message)
        }

        /// An error of kind `Damaged`. The message goes on from "the store is damaged: ".
        fn damaged(message: impl fmt::Display) -> Self {
            Self::new(
                ErrorKind::Damaged,
                format!("the store is damaged: {message}"),
            )
            .with_hint("it was left as found; `relevo verify` says what can be saved")
        }

        /// A failure of the file system, worded as "cannot `doing` `path`: `cause`".
        fn io(doing: &str, path: &Path, cause: impl fmt::Display) -> Self {
            Self::unavailable(format!("cannot {doing} {}: {cause}", path.display()))
        }

        /// Marks a store that is refused because a newer version wrote it.
        fn of_newer_format(mut self) -> Self {
            self.0.newer_format = true;
            self
        }

        /// Whether the store is refused only because a newer version wrote it.
        fn is_of_newer_format(&self) -> bool {
            self.0.newer_format
        }

        /// Sets the next step.
        fn with_hint(mut self, hint: impl Into<String>) -> Self {
            self.0.hint = Some(hint.into());
            self
        }

        /// Sets the file and line, or the flag, that holds the mistake.
        fn at(mut self, place: impl Into<String>) -> Self {
            self.0.place = Some(place.into());
            self
        }

        /// Changes the kind, and keeps the rest.
        fn of_kind(mut self, kind: ErrorKind) -> Self {
            self.0.kind = kind;
            self
        }

        /// Removes the place.
        fn without_place(mut self) -> Self {
            self.0.place = None;
            self
        }

        /// Sets which card of a batch holds the mistake, counting from 0.
        fn at_index(mut self, index: usize) -> Self {
            self.0.index = Some(index);
            self
        }
    }
);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{place}: {}", self.message()),
            None => f.write_str(self.message()),
        }
    }
}

impl std::error::Error for Error {}
