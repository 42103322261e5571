//! The inputs of a bare model.
//!
//! It cannot open files, so their text goes into its prompt. Either all of it does, or the model is
//! not asked: an answer from half of the inputs would pass for a good one.

use std::collections::BTreeSet;

use std::path::Path;

use relevo_files::is_hidden;
use relevo_walls::Guard;

use super::context::Driver;
use crate::files::missing_input;

const NOT_TEXT: &str =
    "it is not text in UTF-8 or UTF-16; name only text files, as `notes/**/*.md` does";

impl Driver<'_> {
    /// A section of the prompt for each input. The error says which one the model cannot be given,
    /// and why.
    pub(super) fn inputs_as_text(&self) -> Result<String, String> {
        let fields = &self.plan.fields;
        // A hook may have removed one since they were recorded.
        if let Some(missing) = missing_input(&self.plan.workspace, fields, false) {
            return Err(missing.message);
        }
        // An item that is the card's body is in the prompt already.
        let item = self
            .item_file()
            .filter(|item| fields.body_file.as_ref() != Some(item));
        let mut seen = BTreeSet::new();
        let mut sections = String::new();
        for input in fields.inputs.iter().chain(item) {
            self.require_listable(input)?;
            for file in self.place.files(input) {
                if seen.insert(file.clone()) {
                    self.add_section(&mut sections, input, &file)?;
                }
            }
        }
        Ok(sections)
    }

    fn add_section(&self, sections: &mut String, input: &str, file: &Path) -> Result<(), String> {
        let name = self.place.spelled(file);
        let room = self.plan.file_limit.saturating_sub(sections.len() as u64);
        let text = read_text(self.guard(), file, room).map_err(|cause| refusal(&name, &cause))?;
        let Some(text) = text else {
            // Nobody means the `.DS_Store` or the editor's swap file when they name a folder.
            if self.is_hidden_within(input, file) {
                return Ok(());
            }
            return Err(refusal(&name, NOT_TEXT));
        };
        if self.redactor().finds_secret(text.as_bytes()) {
            return Err(refusal(&name, "it holds the value of a secret"));
        }
        sections.push_str(&format!("\n## Content of {name}\n\n{text}\n"));
        Ok(())
    }

    fn is_hidden_within(&self, input: &str, file: &Path) -> bool {
        let inside = file.strip_prefix(self.place.locate(input));
        inside.is_ok_and(|inside| inside.iter().any(is_hidden))
    }

    fn require_listable(&self, input: &str) -> Result<(), String> {
        let top = self.place.extent(input).top;
        if !top.is_file() && !top.is_dir() {
            return Err(refusal(input, "it is neither a file nor a folder"));
        }
        Ok(())
    }
}

/// `None` if the file is not text. It is an error if it has more than `room` bytes.
fn read_text(guard: &Guard, file: &Path, room: u64) -> Result<Option<String>, String> {
    let size = file.metadata().map_err(|error| error.to_string())?.len();
    if size > room {
        return Err("with it the inputs pass `limits.file_mib`; give the card fewer".to_owned());
    }
    let bytes = guard.read(file).map_err(|error| error.to_string())?;
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Ok(None);
    }
    Ok(Some(text.into_owned()))
}

fn refusal(name: &str, cause: &str) -> String {
    format!("a bare model cannot be given the input {name}: {cause}")
}
