//! From a skill's name or path to the skill, or to what was probably meant.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use relevo_core::internal::composed;
use relevo_core::{Error, Result};
use relevo_definitions::library::{Definition, Entry};
use relevo_definitions::names::nearest;
use relevo_definitions::skills::{SKILL_FILE, Skill, file_in};
use relevo_definitions::text::read_definition;
use relevo_definitions::workspace::{Workspace, expand_home};

/// `toolbox` is tried first for a bare name.
pub fn find(
    workspace: &Workspace,
    entries: &[Arc<Entry<Skill>>],
    named: &str,
    toolbox: Option<&str>,
) -> Result<Arc<Skill>> {
    let path = workspace.as_recorded(&expand_home(named).to_string_lossy());
    let folder = path
        .strip_suffix(SKILL_FILE)
        .map_or(path.as_str(), |folder| folder.trim_end_matches('/'));
    let names = toolbox
        .map(|toolbox| format!("{toolbox}:{named}"))
        .into_iter()
        .chain([named.to_owned()])
        .map(|name| composed(&name));
    let mut by_name = names.filter_map(|name| {
        entries
            .iter()
            .find(|entry| entry.name.to_lowercase() == name.to_lowercase())
    });
    let by_folder = |entry: &&Arc<Entry<Skill>>| {
        let own = composed(entry.file.rsplit_once('/').map_or("", |(folder, _)| folder));
        own == folder
            || (!entry.name.contains(':') && Skill::name_by_file(&entry.file) == composed(named))
    };
    if let Some(entry) = by_name.next().or_else(|| entries.iter().find(by_folder)) {
        return entry.parsed.clone();
    }
    let (on_disk, is_exact) = follow(&workspace.root, folder);
    let file = file_in(&on_disk)
        .or(Some(on_disk).filter(|path| path.is_file()))
        .filter(|_| named.contains('/'));
    let recorded = file.as_ref().map(|file| {
        file.strip_prefix(&workspace.root)
            .unwrap_or(file)
            .to_string_lossy()
            .into_owned()
    });
    if let Some((path, file)) = file.zip(recorded.as_ref()).filter(|_| is_exact) {
        return Ok(Arc::new(
            Skill::parse(file, &read_definition(&path, file)?, "")?.unwrap_or_default(),
        ));
    }
    let tried = if named.contains('/') {
        format!("{folder}/{SKILL_FILE}")
    } else {
        format!("skills/{named}/{SKILL_FILE} and .claude/skills/{named}/{SKILL_FILE}")
    };
    let last = folder.rsplit('/').next().unwrap_or_default();
    let by_likeness = || {
        nearest(last, entries.iter().map(|entry| entry.name.as_str()))
            .and_then(|name| entries.iter().find(|entry| entry.name == name))
    };
    let near = recorded
        .or_else(|| by_likeness().map(|entry| format!("`{}`, in {}", entry.name, entry.file)));
    let error = Error::invalid(format!(
        "the skill `{named}` is not there: tried {tried}{}",
        near.map(|near| format!("; the nearest is {near}"))
            .unwrap_or_default()
    ));
    Err(error.with_hint(
        workspace
            .skills
            .hint_for_toolbox(named)
            .unwrap_or_else(|| "correct the name, or put the skill there".to_owned()),
    ))
}

/// Follows a path as far as names are alike. Returns where that leads, and whether only Unicode forms differed.
fn follow(root: &Path, path: &str) -> (PathBuf, bool) {
    Path::new(path)
        .components()
        .fold((root.to_owned(), true), |(folder, is_exact), part| {
            let (literal, wanted) = (folder.join(part), part.as_os_str().to_string_lossy());
            if literal.exists() {
                return (literal, is_exact);
            }
            let names: Vec<_> = folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok())
                .collect();
            let same = names
                .iter()
                .map(String::as_str)
                .find(|name| composed(name) == wanted);
            let found = same.or_else(|| nearest(&wanted, names.iter().map(String::as_str)));
            (
                found.map_or(literal, |name| folder.join(name)),
                is_exact && same.is_some(),
            )
        })
}
