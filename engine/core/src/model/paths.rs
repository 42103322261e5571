//! Paths as cards write them: text with `/`, compared without asking the file system.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobMatcher};
use unicode_normalization::UnicodeNormalization;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// The text in Unicode's composed form, in which recorded paths are kept.
pub fn composed(text: &str) -> String {
    if text.is_ascii() {
        text.to_owned()
    } else {
        text.nfc().collect()
    }
}

/// `path` seen from `dir`, without `.`, `..` or doubled slashes. The workspace itself is the empty
/// text.
pub fn join_path(dir: Option<&str>, path: &str) -> String {
    let start = match dir {
        Some(dir) if !path.starts_with('/') => dir,
        _ => "",
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in start.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    let is_absolute = start.starts_with('/') || path.starts_with('/');
    let root = if is_absolute { "/" } else { "" };
    composed(&format!("{root}{}", parts.join("/")))
}

/// Whether the path is a pattern. One that is not a valid pattern, like `a/[draft`, names a file.
pub fn is_glob(path: &str) -> bool {
    path.contains(WILDCARDS) && parse_glob(path).is_some()
}

/// A matcher in which `*` stops at `/`, or `None` if the text is not a valid pattern.
pub fn glob_matcher(pattern: &str) -> Option<GlobMatcher> {
    Some(parse_glob(pattern)?.compile_matcher())
}

fn parse_glob(pattern: &str) -> Option<Glob> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    // Why it is not valid does not matter, because such a text is a plain path.
    glob.ok()
}

/// The folder that holds every match of a glob. A plain path is returned whole.
pub fn fixed_part(path: &str) -> &str {
    let Some(wildcard) = path.find(WILDCARDS) else {
        return path;
    };
    if !is_glob(path) {
        return path;
    }
    match path[..wildcard].rfind('/') {
        None => "",
        Some(0) => "/",
        Some(slash) => &path[..slash],
    }
}

/// Whether `path` is the file, lies in the folder, or matches the glob that is `declared`.
pub fn covers(declared: &str, path: &str) -> bool {
    let is_workspace = declared.is_empty();
    let is_at_or_under = path
        .strip_prefix(declared)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    if is_workspace || is_at_or_under {
        return true;
    }
    if !declared.contains(WILDCARDS) {
        return false;
    }
    // A folder whose very name the pattern spells is that folder, whatever is in its name.
    let same_start = declared
        .bytes()
        .zip(path.bytes())
        .take_while(|(one, other)| one == other)
        .count();
    let in_folder = declared.as_bytes()[..same_start]
        .iter()
        .rposition(|byte| *byte == b'/')
        .map_or(0, |slash| slash + 1);
    let matches = |from: usize| {
        glob_matcher(&declared[from..]).is_some_and(|glob| glob.is_match(&path[from..]))
    };
    matches(0) || (declared[..in_folder].contains(WILDCARDS) && matches(in_folder))
}

/// The declared path as a glob in which the names of the card's item are only text.
pub fn with_item_escaped(declared: &str, item: Option<&str>) -> String {
    replace_item(declared, item, globset::escape)
}

/// Whether the card's author wrote a wildcard, as opposed to its item having one in its name.
pub fn is_own_glob(declared: &str, item: Option<&str>) -> bool {
    is_glob(&replace_item(declared, item, |_| "item".to_owned()))
}

fn replace_item(
    declared: &str,
    item: Option<&str>,
    replacement: impl Fn(&str) -> String,
) -> String {
    let Some(item) = item.filter(|item| item.contains(WILDCARDS)) else {
        return declared.to_owned();
    };
    let item = composed(item);
    let declared = composed(declared);
    let stem = Path::new(&item).file_stem().and_then(|stem| stem.to_str());
    let names = [item.as_str()]
        .into_iter()
        .chain(item.rsplit('/'))
        .chain(stem);
    // A name that is all wildcards could not be told from the author's own.
    let mut names =
        names.filter(|name| name.contains(WILDCARDS) && !name.trim_matches('*').is_empty());
    match names.find(|name| declared.contains(name)) {
        Some(name) => declared.replace(name, &replacement(name)),
        None => declared,
    }
}

/// Whether a card with this input would read what a card with this output writes.
pub fn feeds(output: &str, input: &str) -> bool {
    covers(output, input) || covers(input, output)
}

#[cfg(test)]
mod tests {
    use super::{feeds, fixed_part, join_path};

    #[test]
    fn one_file_has_one_spelling() {
        assert_eq!(join_path(Some("a/./b"), "../c//d/"), "a/c/d");
        assert_eq!(join_path(Some("a"), "/x/../y"), "/y");
        assert_eq!(join_path(None, "../../z"), "../../z");
        assert_eq!(join_path(None, "an\u{303}o"), "año");
    }

    #[test]
    fn folders_and_globs_feed_their_files_only() {
        assert!(feeds("out/a.md", "out"));
        assert!(feeds("out/a.md", "out/*.md"));
        assert!(feeds("out", "out/*.md"));
        assert!(!feeds("outside/a.md", "out"));
        assert!(!feeds("out/deep/a.md", "out/*.md"));
    }

    #[test]
    fn the_fixed_part_of_a_glob_is_the_folder_before_its_first_wildcard() {
        assert_eq!(fixed_part("a/b/*/c.md"), "a/b");
        assert_eq!(fixed_part("*.md"), "");
        assert_eq!(fixed_part("a/[draft"), "a/[draft");
    }
}
