//! A command for the service manager, as data.

/// A command of the service manager's, for the caller to run.
pub struct Action {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// If not, it is expected to fail at times, as stopping a job that is not running does.
    pub required: bool,
    /// An exit status which means that it is too early, and that it should be tried again.
    pub retry_on: Option<i32>,
}

impl Action {
    /// One that must succeed.
    pub(super) fn required(argv: &[&str]) -> Self {
        Self {
            argv: argv.iter().map(|&word| word.to_owned()).collect(),
            required: true,
            retry_on: None,
        }
    }

    /// One whose failure does not matter.
    pub(super) fn optional(argv: &[&str]) -> Self {
        Self {
            required: false,
            ..Self::required(argv)
        }
    }
}
