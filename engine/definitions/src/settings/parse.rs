//! Reads the text of the settings, and checks what their types cannot.

use relevo_core::internal::{glob_matcher, join_path};
use relevo_core::{Error, Result, Span};

use super::file::Settings;
use super::toml_errors::{explain, with_case_corrected};
use crate::layout::SETTINGS_FILE;
use crate::text::place;

const SHORTEST_ROUND: Span = Span::from_millis(100);
const SHORTEST_REMINDER: Span = Span::from_secs(1);

impl Settings {
    /// Reads the text of `relevo.toml`. Keys and kinds may be in any letter case.
    pub fn parse(text: &str) -> Result<Self> {
        let mut settings: Self = match toml::from_str(text) {
            Ok(settings) => settings,
            Err(error) => {
                return match with_case_corrected(text, &error) {
                    Some(corrected) => Self::parse(&corrected),
                    None => Err(explain(text, &error)),
                };
            }
        };
        let names = settings.harness.iter();
        settings.harness = names
            .map(|name| settings.harness_spelled_right(name))
            .collect();
        settings.check(text)?;
        Ok(settings)
    }

    fn check(&self, text: &str) -> Result<()> {
        // Parsed values have no positions, so an error points at the first mention of some word.
        let near = |word: &str| place(SETTINGS_FILE, text, text.find(word).unwrap_or(0));
        if self.round < SHORTEST_ROUND {
            let message = format!("`round` must be at least {SHORTEST_ROUND}");
            return Err(Error::invalid(message).at(near("round")));
        }
        if let Some(name) = self.toolboxes.iter().find(|name| !is_toolbox_name(name)) {
            let message = format!("`{name}` is not the name of a folder in toolboxes/");
            return Err(Error::invalid(message).at(near("toolboxes")));
        }
        if self.harness.is_empty() {
            return Err(Error::invalid("`harness` must name at least one").at(near("harness")));
        }
        for name in self.harness.iter().chain(self.harnesses.keys()) {
            self.harness_named(name)
                .map_err(|error| error.at(near(name)))?;
        }
        if self.alerts.remind < SHORTEST_REMINDER {
            return Err(Error::invalid("`remind` must be at least 1s").at(near("remind")));
        }
        if let Some(pattern) = self
            .pass_env
            .iter()
            .find(|glob| glob_matcher(glob).is_none())
        {
            let message = format!("`{pattern}` in `pass_env` is not a name or a glob");
            return Err(Error::invalid(message).at(near("pass_env")));
        }
        if let Some(pattern) = self
            .record
            .ignore
            .iter()
            .find(|glob| glob_matcher(glob).is_none())
        {
            let message = format!("`{pattern}` in `record.ignore` is not a path or a glob");
            return Err(Error::invalid(message).at(near("ignore")));
        }
        let mut brought = self.worktrees.copy.iter().chain(&self.worktrees.link);
        if let Some(path) = brought.find(|path| !is_inside_checkout(path)) {
            let message =
                format!("`{path}` in [worktrees] is no file or folder inside the repository");
            let hint = "write its path from the top of the repository, like `.env`";
            return Err(Error::invalid(message)
                .at(near("worktrees"))
                .with_hint(hint));
        }
        if let Some(name) = self.secrets.keys().find(|name| !is_variable_name(name)) {
            return Err(
                Error::invalid(format!("the secret `{name}` cannot be a variable's name"))
                    .at(near(name))
                    .with_hint("use letters, digits and `_`, and do not start with RELEVO_"),
            );
        }
        for (name, channel) in &self.channels {
            channel
                .check(name)
                .map_err(|error| error.at(near(&format!("channels.{name}"))))?;
        }
        Ok(())
    }
}

fn is_inside_checkout(path: &str) -> bool {
    let path = join_path(None, path);
    let first_part = path.split('/').next().unwrap_or_default();
    !["", "~", "..", ".git", ".relevo"].contains(&first_part)
}

fn is_toolbox_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', ':'])
}

fn is_variable_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    !name.is_empty() && !name.starts_with("RELEVO_") && name.bytes().all(is_allowed)
}
