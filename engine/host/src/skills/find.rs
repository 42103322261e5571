//! From a skill's name or path to the skill, or to what was probably meant.
//!
//! The workspace's known skills are tried first, by name and then by folder. A path may also lead
//! to a skill that lies anywhere else.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use relevo_core::internal::composed;
use relevo_core::{Code, Error, Reason, Result};
use relevo_definitions::library::{Definition, Entry};
use relevo_definitions::names::nearest;
use relevo_definitions::skills::{SKILL_FILE, Skill, file_in};
use relevo_definitions::text::read_definition;
use relevo_definitions::workspace::{Workspace, expand_home};

use super::names::toolbox_of;

/// Where a path leads if each misspelled part is taken for the nearest name.
struct Guess {
    path: PathBuf,
    /// Whether nothing differed but Unicode forms, so that it is no guess after all.
    is_exact: bool,
}

/// The skill with this name or path. For a bare name, `toolbox` is tried first.
pub fn find(
    workspace: &Workspace,
    entries: &[Arc<Entry<Skill>>],
    named: &str,
    toolbox: Option<&str>,
) -> Result<Arc<Skill>> {
    let path = workspace.as_recorded(&expand_home(named).to_string_lossy());
    let folder = match path.strip_suffix(SKILL_FILE) {
        Some(folder) => folder.trim_end_matches('/'),
        None => path.as_str(),
    };
    let known = toolbox
        .and_then(|toolbox| by_name(entries, &format!("{toolbox}:{named}")))
        .or_else(|| by_name(entries, named))
        .or_else(|| by_folder(entries, folder, named));
    if let Some(entry) = known {
        return entry.parsed.clone();
    }

    if named.contains('/')
        && let Some(guess) = guess_file(&workspace.root, folder)
    {
        let file = guess
            .path
            .strip_prefix(&workspace.root)
            .unwrap_or(&guess.path);
        let file = file.to_string_lossy();
        if !guess.is_exact {
            return Err(not_there(workspace, named, folder, Some(file.into_owned())));
        }
        let text = read_definition(&guess.path, &file)?;
        return Ok(Arc::new(
            Skill::parse(&file, &text, "")?.unwrap_or_default(),
        ));
    }
    Err(not_there(
        workspace,
        named,
        folder,
        nearest_known(entries, folder),
    ))
}

/// Why a card waits whose skill cannot be had.
pub fn missing(error: &Error) -> Reason {
    let cure = error.hint().unwrap_or("correct it");
    Reason::new(Code::SkillMissing, error.to_string())
        .with_hint(format!("{cure}; the card then goes on by itself"))
}

fn by_name<'a>(entries: &'a [Arc<Entry<Skill>>], name: &str) -> Option<&'a Arc<Entry<Skill>>> {
    let name = composed(name).to_lowercase();
    entries
        .iter()
        .find(|entry| entry.name.to_lowercase() == name)
}

/// By its folder's path or, outside a toolbox, by its folder's name, which may differ from its own.
fn by_folder<'a>(
    entries: &'a [Arc<Entry<Skill>>],
    folder: &str,
    named: &str,
) -> Option<&'a Arc<Entry<Skill>>> {
    entries.iter().find(|entry| {
        let own_folder = entry.file.rsplit_once('/').map_or("", |(folder, _)| folder);
        let is_its_name = toolbox_of(&entry.name).is_none()
            && Skill::name_by_file(&entry.file) == composed(named);
        composed(own_folder) == folder || is_its_name
    })
}

/// The skill's file, given that file's path or its folder's.
fn guess_file(root: &Path, path: &str) -> Option<Guess> {
    let mut guess = guess_path(root, path);
    match file_in(&guess.path) {
        Some(file) => guess.path = file,
        None if guess.path.is_file() => {}
        None => return None,
    }
    Some(guess)
}

fn guess_path(root: &Path, path: &str) -> Guess {
    let mut guess = Guess {
        path: root.to_owned(),
        is_exact: true,
    };
    for part in Path::new(path).components() {
        if guess.path.join(part).exists() {
            guess.path.push(part);
            continue;
        }
        let wanted = part.as_os_str().to_string_lossy();
        let names = names_in(&guess.path);
        if let Some(same) = names.iter().find(|name| composed(name) == wanted) {
            guess.path.push(same);
            continue;
        }
        guess.is_exact = false;
        let near = nearest(&wanted, names.iter().map(String::as_str));
        guess.path.push(near.unwrap_or(&wanted));
    }
    guess
}

/// What cannot be listed, or is not text, is no candidate. The skill is then reported as not there.
fn names_in(folder: &Path) -> Vec<String> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

/// The known skill whose name is most like the last part of `folder`, in words.
fn nearest_known(entries: &[Arc<Entry<Skill>>], folder: &str) -> Option<String> {
    let last_part = folder.rsplit('/').next()?;
    let name = nearest(last_part, entries.iter().map(|entry| entry.name.as_str()))?;
    let entry = entries.iter().find(|entry| entry.name == name)?;
    Some(format!("`{name}`, in {}", entry.file))
}

fn not_there(workspace: &Workspace, named: &str, folder: &str, near: Option<String>) -> Error {
    let tried = if named.contains('/') {
        format!("{folder}/{SKILL_FILE}")
    } else {
        format!("skills/{named}/{SKILL_FILE} and .claude/skills/{named}/{SKILL_FILE}")
    };
    let mut cause = format!("the skill `{named}` is not there: tried {tried}");
    if let Some(near) = near {
        cause += &format!("; the nearest is {near}");
    }
    let hint = workspace
        .skills
        .hint_for_toolbox(named)
        .unwrap_or_else(|| "correct the name, or put the skill there".to_owned());
    Error::invalid(cause).with_hint(hint)
}
