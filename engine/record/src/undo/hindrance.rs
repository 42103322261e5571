//! Why a change is not taken back.

use std::{fmt, io};

use relevo_core::internal::NotKept;

/// A path that stays as it is.
#[derive(Debug)]
pub struct Left {
    /// As it is recorded.
    pub path: String,
    /// Why it stays.
    pub hindrance: Hindrance,
}

/// What keeps one change from being taken back.
#[derive(Debug)]
pub enum Hindrance {
    /// It has been written since, and the two changes cannot be told apart.
    EditedSince,
    /// It has been deleted or moved since.
    GoneSince,
    /// Something else has the name that it must get back, or that of a folder above it.
    InTheWay,
    /// The record has no copy of what it was. Without a cause, the copy has been removed since.
    NoEarlierVersion(Option<NotKept>),
    /// What it is now cannot be kept, and so could not be brought back.
    CannotBeKept(NotKept),
    /// It is a folder that holds other files by now.
    NotEmpty,
    /// The system refused.
    Failed(io::Error),
}

impl From<io::Error> for Hindrance {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::DirectoryNotEmpty => Self::NotEmpty,
            io::ErrorKind::NotADirectory => Self::InTheWay,
            _ => Self::Failed(error),
        }
    }
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EditedSince => {
                f.write_str("it was edited since, and that does not merge cleanly")
            }
            Self::GoneSince => f.write_str("it was deleted or moved since"),
            Self::InTheWay => f.write_str("something else is in its old place now"),
            Self::NoEarlierVersion(Some(cause)) => {
                write!(f, "its earlier version was not kept: {cause}")
            }
            Self::NoEarlierVersion(None) => {
                f.write_str("its earlier version was erased, or is past its retention")
            }
            Self::CannotBeKept(cause) => {
                write!(f, "no copy of it can be kept first, since {cause}")
            }
            Self::NotEmpty => f.write_str("it holds other files"),
            Self::Failed(error) => error.fmt(f),
        }
    }
}
