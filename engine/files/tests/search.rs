//! What a search makes of links, placeholders and other programs' files.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use relevo_files::Search;

/// The files, and then the gaps and the conflict copies, each marked.
fn found(top: &Path, pattern: Option<&str>) -> Vec<String> {
    let search = Search {
        top,
        pattern,
        may_follow: &|link| !link.ends_with("forbidden"),
    };
    let listing = search.run();
    let name = |path: &PathBuf| path.strip_prefix(top).unwrap().display().to_string();
    let mut found: Vec<_> = listing.files.iter().map(name).collect();
    found.extend(
        listing
            .gaps
            .iter()
            .map(|gap| format!("{} {}", name(&gap.path), gap.cause)),
    );
    found.extend(
        listing
            .conflicts
            .iter()
            .map(|copy| format!("conflict: {}", name(copy))),
    );
    found
}

fn write(top: &Path, names: &[&str]) {
    for name in names {
        fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
        fs::write(top.join(name), "text").unwrap();
    }
}

#[test]
fn linked_folders_are_followed_once_and_never_in_a_circle() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().join("notes");
    write(
        folder.path(),
        &["notes/own/a.md", "far/b.md", "keys/c.md", "beside.md"],
    );
    for (target, link) in [
        ("../far", "notes/linked"),
        ("../far", "notes/linked again"),
        ("../keys", "notes/forbidden"),
        ("own", "notes/alias"),
        ("..", "notes/up"),
        ("/", "notes/root"),
        ("../notes", "far/back"),
        ("itself", "notes/itself"),
        ("nowhere", "notes/broken"),
    ] {
        symlink(target, folder.path().join(link)).unwrap();
    }
    assert_eq!(found(&top, None), ["linked/b.md", "own/a.md"]);
    assert_eq!(found(&top, Some("**/*.md")), ["linked/b.md", "own/a.md"]);
    assert_eq!(found(&top, Some("a*/*.md")), ["alias/a.md"]);
}

#[test]
fn what_is_only_in_the_cloud_is_a_gap_and_other_programs_files_are_no_items() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path();
    let conflict = "a (conflicted copy 2027-01-03).md";
    write(
        top,
        &[
            "a.md",
            conflict,
            ".b.md.icloud",
            ".c.pdf.icloud",
            "d.md.part",
            "~$e.md",
            "f.download/f.md",
            ".g.md",
        ],
    );
    let others = [
        "b.md is only in the cloud".to_owned(),
        format!("conflict: {conflict}"),
    ];
    assert_eq!(
        found(top, Some("**/*.md")),
        [&["a.md".to_owned()], &others[..]].concat()
    );
    assert_eq!(found(top, Some("*.part")), ["d.md.part"]);
    assert_eq!(found(top, None)[..2], [".g.md", "a.md"]);
    assert_eq!(found(&top.join("b.md"), None), [" is only in the cloud"]);
}
