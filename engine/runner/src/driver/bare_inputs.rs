//! The inputs of a bare model. It cannot open files, so their text goes into its prompt: all of it, or the model is
//! not asked.

use std::collections::BTreeSet;
use std::path::Path;

use relevo_core::internal::fixed_part;
use walkdir::{DirEntry, WalkDir};

use super::Driver;
use crate::files::missing_input;

impl Driver<'_> {
    /// A section of the prompt for each input. The error says which one the model cannot be given, and why.
    pub(super) fn inputs_as_text(&self) -> Result<String, String> {
        let fields = &self.plan.fields;
        // A hook may have removed one since they were recorded.
        if let Some(missing) = missing_input(&self.plan.workspace, fields, false) {
            return Err(missing.message);
        }
        let mut seen = BTreeSet::new();
        let mut sections = String::new();
        let item = self
            .item_file()
            .filter(|item| fields.body_file.as_ref() != Some(item));
        for input in fields.inputs.iter().chain(item) {
            self.require_listable(input)?;
            for file in self.place.files(input) {
                if !seen.insert(file.clone()) {
                    continue;
                }
                let name = self.place.spelled(&file);
                let room = self.plan.file_limit.saturating_sub(sections.len() as u64);
                match read_text(&file, room).map_err(|cause| refusal(&name, &cause))? {
                    Some(text) if self.redactor().finds_secret(text.as_bytes()) => {
                        return Err(refusal(&name, "it holds the value of a secret"));
                    }
                    Some(text) => sections.push_str(&format!("\n## Content of {name}\n\n{text}\n")),
                    // Nobody means the `.DS_Store` or the editor's swap file when they name a folder.
                    None if self.is_hidden_within(input, &file) => {}
                    None => {
                        return Err(refusal(
                            &name,
                            "it is not text in UTF-8 or UTF-16; name only text files, as `notes/**/*.md` does",
                        ));
                    }
                }
            }
        }
        Ok(sections)
    }

    fn is_hidden_within(&self, input: &str, file: &Path) -> bool {
        let inside = file.strip_prefix(self.place.locate(input));
        inside.is_ok_and(|inside| {
            inside
                .iter()
                .any(|part| part.as_encoded_bytes().starts_with(b"."))
        })
    }

    /// A listing passes over a folder that it cannot read, and the model would never learn of the files in there.
    fn require_listable(&self, input: &str) -> Result<(), String> {
        let top = if self.place.is_pattern(input) {
            fixed_part(input)
        } else {
            input
        };
        let pattern = input[top.len()..].trim_start_matches('/');
        let depth = if pattern.is_empty() || pattern.contains("**") {
            usize::MAX
        } else {
            pattern.split('/').count()
        };
        let top = self.place.locate(top);
        if !top.is_file() && !top.is_dir() {
            return Err(refusal(input, "it is neither a file nor a folder"));
        }
        let is_shown = |entry: &DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut walk = WalkDir::new(top)
            .max_depth(depth)
            .into_iter()
            .filter_entry(is_shown);
        match walk.find_map(Result::err) {
            Some(error) => Err(refusal(input, &error.to_string())),
            None => Ok(()),
        }
    }
}

/// `None` if the file is not text.
fn read_text(file: &Path, room: u64) -> Result<Option<String>, String> {
    if file.metadata().map_err(|error| error.to_string())?.len() > room {
        return Err("with it the inputs pass `limits.file_mib`; give the card fewer".to_owned());
    }
    let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    Ok((!is_malformed && !text.contains('\0')).then(|| text.into_owned()))
}

fn refusal(name: &str, cause: &str) -> String {
    format!("a bare model cannot be given the input {name}: {cause}")
}
