//! The docs and the release's files, against the real binary.

use std::fs;

use crate::needs;
use crate::support::{Ran, Space, assert_has, in_project, succeed};

/// Does what a page says, in an empty folder. Returns how many commands it ran.
///
/// Each `$` line of a `console` block is run. A block that comes after a file's name and a colon is
/// written to that file.
fn follow(page: &str) -> usize {
    let mut space = Space::bare("vault");
    let bin = space.program.parent().unwrap().to_owned();
    space.put_on_path(&bin);
    let markdown = fs::read_to_string(in_project(page)).unwrap();
    let pieces: Vec<_> = markdown.split("```").collect();
    let (prose_and_blocks, _last_prose) = pieces.as_chunks();
    let mut commands = 0;
    for [prose, block] in prose_and_blocks {
        let (language, content) = block.split_once('\n').unwrap();
        if let Some(file) = file_named_at_end(prose) {
            space.write(file, content);
        }
        if language != "console" {
            continue;
        }
        for step in format!("\n{content}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            run_as_shown(&space, command, shown);
            commands += 1;
        }
    }
    commands
}

/// The name in backticks, if the text ends with one and a colon.
fn file_named_at_end(prose: &str) -> Option<&str> {
    prose.trim_end().strip_suffix("`:")?.rsplit('`').next()
}

/// The command must print what the page shows, in that order. There, `...` stands for anything.
fn run_as_shown(space: &Space, command: &str, shown: &str) {
    let ran = Ran::of(
        space
            .tool("sh")
            .args(["-c", &format!("exec 2>&1; {command}")]),
    );
    let status = if command.contains("# exits 1") { 1 } else { 0 };
    assert_eq!(ran.status, status, "{command}\n{}", ran.out);

    let mut rest = ran.out.as_str();
    for part in shown.lines().flat_map(|line| line.split("...")) {
        let Some((_, after)) = rest.split_once(part.trim()) else {
            panic!("`{command}` does not print {part:?}:\n{}", ran.out);
        };
        rest = after;
    }
}

#[test]
fn the_readme_and_the_tutorial_do_what_they_say() {
    assert!(follow("README.md") >= 5);
    assert!(follow("docs/tutorial.md") >= 10);
}

#[test]
fn the_guides_do_what_they_say() {
    assert!(follow("docs/cron.md") >= 4);
    assert!(follow("docs/vault.md") >= 6);
    assert!(follow("docs/bad-night.md") >= 8);
    assert!(follow("docs/audit.md") >= 8);
    assert!(follow("docs/checklist.md") >= 5);
    assert!(follow("docs/waiting.md") >= 5);
    assert!(follow("docs/evals.md") >= 8);
}

/// A difference here is a change to what programs rely on. If it only adds, `RELEVO_BLESS=1` takes
/// it in.
#[test]
fn the_command_reference_and_the_openapi_document_are_as_released() {
    let space = Space::bare("share");
    space.ok(&["generate", "."]);
    let files = [
        ("commands.md", "docs/commands.md"),
        ("schemas/openapi.json", "docs/openapi.json"),
    ];
    for (generated, released) in files {
        let new = space.read(generated);
        if std::env::var_os("RELEVO_BLESS").is_some() {
            fs::write(in_project(released), &new).unwrap();
        }
        let old = fs::read_to_string(in_project(released)).unwrap();
        let first_difference = old.lines().zip(new.lines()).find(|(old, new)| old != new);
        assert!(new == old, "{released} has changed: {first_difference:?}");
    }
    assert_has(&space.read("man/man1/relevo-add.1"), &["max\\-attempts"]);
    assert_has(&space.read("completions/relevo.bash"), &["--max-attempts"]);
}

#[test]
#[ignore = "needs the Python checkers"]
fn the_examples_validate_against_the_published_schemas() {
    let space = Space::bare("share");
    space.ok(&["generate", "."]);
    let mut python = needs::checker("python");
    python.arg("validate.py");
    python.args([space.root.join("schemas"), in_project("cli/examples")]);
    let files_checked = succeed(&mut python).out;
    assert!(!files_checked.starts_with('0'), "{files_checked}");
}

#[test]
fn every_link_in_the_docs_leads_to_a_file() {
    let mut pages = vec![in_project("README.md")];
    for entry in fs::read_dir(in_project("docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|ending| ending == "md") {
            pages.push(path);
        }
    }
    for page in pages {
        let markdown = fs::read_to_string(&page).unwrap();
        for rest in markdown.split("](").skip(1) {
            let link = rest.split([')', '#']).next().unwrap();
            if !link.contains("://") {
                assert!(
                    page.with_file_name(link).exists(),
                    "{}: {link}",
                    page.display()
                );
            }
        }
    }
}
