//! The files whose every change is an event, and their texts with the secrets left out.

use std::collections::BTreeSet;
use std::path::Path;

use relevo_core::internal::composed;

use crate::layout::SETTINGS_FILE;
use crate::library::files_in;
use crate::secrets::looks_secret;
use crate::settings::{Settings, without_secrets};
use crate::text::read_definition;
use crate::workspace::Workspace;

/// Besides what [`looks_secret`] knows, these are the names under which HTTP carries a key.
const SECRET_HEADERS: [&str; 2] = ["authorization", "cookie"];

impl Workspace {
    /// The settings, and the files of the agents, flows and skills, by their paths from the workspace.
    pub fn definition_files(&self) -> BTreeSet<String> {
        let mut files = BTreeSet::new();
        if self.root.join(SETTINGS_FILE).is_file() {
            files.insert(SETTINGS_FILE.to_owned());
        }
        files.extend(self.agents.entries().iter().map(|entry| entry.file.clone()));
        files.extend(self.flows.entries().iter().map(|entry| entry.file.clone()));
        files.extend(self.skill_files());
        files
    }

    /// Every file in a skill's folder, by its path from the workspace.
    pub fn skill_files(&self) -> BTreeSet<String> {
        let mut files = BTreeSet::new();
        for skill in self.skills.entries() {
            let folder = Path::new(&skill.file)
                .parent()
                .unwrap_or(Path::new("skills"));
            for file in files_in(&self.root.join(folder)) {
                let inside = file.strip_prefix(&self.root).unwrap_or(&file);
                files.insert(inside.to_string_lossy().into_owned());
            }
        }
        files
    }

    /// A file of definitions, with what `mask` makes of each value that has the name of a secret.
    ///
    /// It is `None` for settings that are not in force, since their secrets cannot be told from the rest.
    pub fn audited_text(&self, file: &str, mask: &dyn Fn(&str) -> String) -> Option<String> {
        let path = self.root.join(file);
        let text = read_definition(&path, file);
        if file == SETTINGS_FILE {
            let text = text.ok().filter(|text| Settings::parse(text).is_ok())?;
            return Some(masked(&without_secrets(&text, mask), mask));
        }
        match text {
            Ok(text) => Some(masked(&composed(&text), mask)),
            // A skill may hold any kind of file, whose change still shows in its hash.
            Err(_) => {
                let mut hasher = blake3::Hasher::new();
                hasher.update_reader(std::fs::File::open(path).ok()?).ok()?;
                Some(format!("(not text: {})\n", hasher.finalize()))
            }
        }
    }
}

fn masked(text: &str, mask: &dyn Fn(&str) -> String) -> String {
    let mut masked = text.to_owned();
    for password in passwords_in_addresses(text) {
        masked = masked.replace(&format!(":{password}@"), &format!(":{}@", mask(password)));
    }
    for value in values_of_secret_flags(text) {
        masked = masked.replace(value, &mask(value));
    }
    masked_by_name(&masked, mask)
}

/// Such a value only says where the secret is, or has been masked already.
fn is_reference(value: &str) -> bool {
    value.is_empty() || value.starts_with(['$', '{', '['])
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"',[]".contains(letter));
    // A dash alone begins an item of a YAML list.
    words.filter(|word| !word.is_empty() && *word != "-")
}

/// The words after flags such as `--api-key`, in a command or a list of arguments.
fn values_of_secret_flags(text: &str) -> impl Iterator<Item = &str> {
    let pairs = words_in(text).zip(words_in(text).skip(1));
    pairs.filter_map(|(flag, value)| {
        let is_flag = flag.starts_with("--") && !flag.contains('=');
        let is_value = !value.starts_with('-') && !is_reference(value);
        (is_flag && is_value && looks_secret(&flag.replace('-', "_"), value)).then_some(value)
    })
}

fn passwords_in_addresses(text: &str) -> impl Iterator<Item = &str> {
    words_in(text).filter_map(|word| {
        let (_scheme, rest) = word.split_once("://")?;
        let (login, _host) = rest.split('/').next()?.rsplit_once('@')?;
        let (_user, password) = login.split_once(':')?;
        (!is_reference(password)).then_some(password)
    })
}

/// Masks what follows a name such as `API_KEY`, in YAML, JSON, TOML or a shell's words.
fn masked_by_name(text: &str, mask: &dyn Fn(&str) -> String) -> String {
    let is_part_of_name = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let mut masked = String::new();
    let mut rest = text;
    while let Some(sign) = rest.find([':', '=']) {
        let (before, after) = rest.split_at(sign + 1);
        let name = before[..sign].trim_end_matches([' ', '"', '\'']);
        let name = name
            .rsplit(|letter| !is_part_of_name(letter))
            .next()
            .unwrap_or_default();
        let from_value = after.trim_start_matches([' ', '"', '\'']);
        let from_value = from_value.strip_prefix("Bearer ").unwrap_or(from_value);
        let end =
            from_value.find(|letter: char| letter.is_whitespace() || "\"',}&".contains(letter));
        let value = &from_value[..end.unwrap_or(from_value.len())];

        let is_secret = SECRET_HEADERS.contains(&name.to_lowercase().as_str())
            || looks_secret(&name.replace('-', "_"), value);
        masked.push_str(before);
        rest = after;
        if is_secret && !is_reference(value) {
            masked.push_str(&after[..after.len() - from_value.len()]);
            masked.push_str(&mask(value));
            rest = &from_value[value.len()..];
        }
    }
    masked + rest
}
