use std::fmt;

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

internal! {
    impl Error {
        fn invalid(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::Invalid, message)
        }

        fn refused(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::Refused, message)
        }

        fn unavailable(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::Unavailable, message)
        }

        fn damaged(message: impl fmt::Display) -> Self {
            Self::new(ErrorKind::Damaged, format!("the store is damaged: {message}"))
                .with_hint("it was left as found; `relevo verify` says what can be saved")
        }

        /// Marks a store that is refused because a newer version wrote it.
        fn of_newer_format(self) -> Self {
            Self(Box::new(Details { newer_format: true, ..*self.0 }))
        }

        fn is_of_newer_format(&self) -> bool {
            self.0.newer_format
        }

        fn io(doing: &str, path: &std::path::Path, cause: impl fmt::Display) -> Self {
            Self::unavailable(format!("cannot {doing} {}: {cause}", path.display()))
        }

        fn with_hint(self, hint: impl Into<String>) -> Self {
            Self(Box::new(Details { hint: Some(hint.into()), ..*self.0 }))
        }

        fn at(self, place: impl Into<String>) -> Self {
            Self(Box::new(Details { place: Some(place.into()), ..*self.0 }))
        }

        fn of_kind(self, kind: ErrorKind) -> Self {
            Self(Box::new(Details { kind, ..*self.0 }))
        }

        fn without_place(self) -> Self {
            Self(Box::new(Details { place: None, ..*self.0 }))
        }

        fn at_index(self, index: usize) -> Self {
            Self(Box::new(Details { index: Some(index), ..*self.0 }))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{place}: {}", self.message()),
            None => f.write_str(self.message()),
        }
    }
}

impl std::error::Error for Error {}
