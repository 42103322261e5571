//! The names that other programs give to files which are not anyone's documents.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Of downloads and uploads that are under way, and of editors' swap files and backups.
const TEMPORARY_ENDINGS: [&str; 16] = [
    ".crdownload",
    ".download",
    ".opdownload",
    ".part",
    ".partial",
    ".filepart",
    ".aria2",
    ".!sync",
    ".!qb",
    ".!ut",
    ".tmp",
    ".swp",
    ".swo",
    ".swx",
    ".kate-swp",
    "~",
];
/// Of the locks of Office, LibreOffice and Emacs, of sync clients' drafts, and of a Mac's metadata.
const TEMPORARY_BEGINNINGS: [&str; 8] = [
    "~$",
    ".~lock.",
    ".#",
    "~syncthing~",
    ".syncthing.",
    ".goutputstream-",
    "._",
    ".relevo-",
];
/// What file managers leave in a folder.
const LITTER: [&str; 4] = [".ds_store", "icon\r", "thumbs.db", "desktop.ini"];

/// Most patterns ask for a date, so that a note about a conflict is not taken for one.
static CONFLICT_COPY: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        // Syncthing, and old ownCloud.
        r"[._](sync-)?conflict-\d{8}-\d{6}",
        // Dropbox in its languages, Nextcloud, Obsidian Sync and Seafile.
        r"\([^()]*([ck]onfli[^()]*[ck]op|([ck][oó]p|exemplaar)[^()]*[ck]onfli|sfconflict)[^()]*(\d{4}-\d\d-\d\d|\d{8})[^()]*\)",
        r"\((case conflict|conflicted copy|conflicted)( \d+)?\)|\[conflict( \d+)?\]",
        // Synology Drive.
        r"-\d{4}_(case|download|upload)?conflict(_\d+)?(\.|$)",
        // Resilio Sync and rclone.
        r"\.((?-i:Conflict)\d*|conflict\d+)(\.[^.]+)?$",
    ];
    Regex::new(&format!("(?i){}", patterns.join("|"))).expect("a fixed pattern")
});

/// Whether the name of a file or folder starts with a dot.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".")
}

/// Whether a sync client gave this name to the losing side of a conflict.
pub fn is_conflict_copy(name: &str) -> bool {
    // Hardly any name gets past this, which spares most commands the making of the pattern.
    let has_the_word = name
        .as_bytes()
        .windows(5)
        .any(|part| part.eq_ignore_ascii_case(b"onfli"));
    has_the_word && CONFLICT_COPY.is_match(name)
}

/// Whether iCloud has left a placeholder for this path, and so only the cloud has the file.
pub fn has_placeholder(path: &Path) -> bool {
    let mut placeholder = OsString::from(".");
    placeholder.push(path.file_name().unwrap_or_default());
    placeholder.push(".icloud");
    path.with_file_name(placeholder).exists()
}

/// Whether some program keeps a file of this name only while it works, or for itself.
pub fn is_temporary(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_autosave_of_emacs = name.len() > 2 && name.starts_with('#') && name.ends_with('#');
    is_autosave_of_emacs
        || TEMPORARY_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending))
        || TEMPORARY_BEGINNINGS
            .iter()
            .any(|beginning| name.starts_with(beginning))
        || LITTER.contains(&name.as_str())
}

/// Before macOS 14, iCloud replaced an evicted `a.md` with a file called `.a.md.icloud`.
pub fn behind_placeholder(name: &OsStr) -> Option<&OsStr> {
    let evicted = name
        .as_bytes()
        .strip_prefix(b".")?
        .strip_suffix(b".icloud")?;
    Some(OsStr::from_bytes(evicted))
}

#[cfg(test)]
mod tests {
    use super::{is_conflict_copy, is_temporary};

    #[test]
    fn each_clients_conflict_copy_is_known_and_a_note_about_a_conflict_is_not() {
        for name in [
            "a.sync-conflict-20270103-081500-ABCDEFG.md",
            "a (Ana's conflicted copy 2027-01-03).md",
            "a (Conflicted copy phone 202701030815).md",
            "a (copia en conflicto de Ana 2027-01-03).md",
            "a (In Konflikt stehende Kopie von Ana 2027-01-03).md",
            "a (SFConflict ana 2027-01-03-08-15-00).md",
            "a (Case Conflict).md",
            "a_laptop_Jan-03-081500-2027_Conflict.md",
            "a.md.conflict1",
        ] {
            assert!(is_conflict_copy(name), "{name}");
        }
        for name in [
            "conflict.md",
            "Merge conflicts.md",
            "Minutes (conflict resolution 2026-03-01).md",
            "border.conflict.md",
            "Report (conflict of interest).md",
        ] {
            assert!(!is_conflict_copy(name), "{name}");
        }
    }

    #[test]
    fn lock_files_of_projects_are_not_temporary() {
        assert!(
            ["a.pdf.PART", "~$a.docx", ".a.md.swp", "#a.md#", "a.md~"]
                .into_iter()
                .all(is_temporary)
        );
        assert!(
            !["Cargo.lock", "part.md", "#tag.md", "~a.md"]
                .into_iter()
                .any(is_temporary)
        );
    }
}
