//! Paths as cards write them: text with `/`, compared without asking the file system.

use globset::{GlobBuilder, GlobMatcher};
use unicode_normalization::UnicodeNormalization;

/// Unicode's composed form, in which recorded paths are kept.
pub fn composed(text: &str) -> String {
    if text.is_ascii() {
        text.to_owned()
    } else {
        text.nfc().collect()
    }
}

/// `path` seen from `dir`, without `.`, `..` or doubled slashes. The workspace itself is the empty text.
pub fn join_path(dir: Option<&str>, path: &str) -> String {
    let dir = dir.filter(|_| !path.starts_with('/'));
    let mut parts: Vec<&str> = Vec::new();
    for part in dir
        .into_iter()
        .chain([path])
        .flat_map(|text| text.split('/'))
    {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if dir.unwrap_or(path).starts_with('/') {
        "/"
    } else {
        ""
    };
    composed(&format!("{root}{}", parts.join("/")))
}

pub fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '[', '{']) && glob_matcher(path).is_some()
}

pub fn glob_matcher(pattern: &str) -> Option<GlobMatcher> {
    Some(
        GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .ok()?
            .compile_matcher(),
    )
}

/// The folder that holds every match of a glob; a plain path is its own.
pub fn fixed_part(path: &str) -> &str {
    match path.find(['*', '?', '[', '{']) {
        Some(wild) if is_glob(path) => match path[..wild].rfind('/') {
            Some(0) => "/",
            slash => &path[..slash.unwrap_or(0)],
        },
        _ => path,
    }
}

/// Whether the file, folder or glob `declared` takes in `path`.
pub fn covers(declared: &str, path: &str) -> bool {
    path.strip_prefix(declared)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || declared.is_empty())
        || (is_glob(declared) && glob_matcher(declared).is_some_and(|glob| glob.is_match(path)))
}

/// Whether a card with this input would read what a card with this output writes.
pub fn feeds(output: &str, input: &str) -> bool {
    covers(output, input) || covers(input, output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_file_has_one_spelling() {
        assert_eq!(join_path(Some("a/./b"), "../c//d/"), "a/c/d");
        assert_eq!(join_path(Some("a"), "/x/../y"), "/y");
        assert_eq!(join_path(None, "../../z"), "../../z");
        assert_eq!(join_path(None, "an\u{303}o"), "año");
    }

    #[test]
    fn folders_and_globs_feed_their_files_only() {
        assert!(
            feeds("out/a.md", "out") && feeds("out/a.md", "out/*.md") && feeds("out", "out/*.md")
        );
        assert!(!feeds("outside/a.md", "out") && !feeds("out/deep/a.md", "out/*.md"));
        assert_eq!(
            (
                fixed_part("a/b/*/c.md"),
                fixed_part("*.md"),
                fixed_part("a/[draft")
            ),
            ("a/b", "", "a/[draft")
        );
    }
}
