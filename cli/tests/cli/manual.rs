//! The docs and the release's files, against the real binary.

use std::fs;

use std::process::Command;

use crate::needs;
use crate::support::*;

/// Each `$` line of a `console` block is run, and must print the lines under it, in which `...` stands for anything.
/// A block that follows a line ending in a file's name and a colon is written to that file.
fn follow(page: &str) -> usize {
    let (space, text, mut commands) = (
        Space::bare("vault"),
        fs::read_to_string(in_project(page)).unwrap(),
        0,
    );
    let path = format!(
        "{}:/usr/bin:/bin",
        space.program.parent().unwrap().display()
    );
    for [prose, block] in text.split("```").collect::<Vec<_>>().as_chunks().0 {
        let (language, content) = block.split_once('\n').unwrap();
        if let Some(file) = prose
            .trim_end()
            .strip_suffix("`:")
            .and_then(|line| line.rsplit('`').next())
        {
            space.write(file, content);
        }
        for step in format!("\n{content}")
            .split("\n$ ")
            .skip(1)
            .filter(|_| language == "console")
        {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &format!("exec 2>&1; {command}")])
                .current_dir(&space.root);
            let output = shell
                .env_clear()
                .envs(space.env.clone())
                .env("PATH", &path)
                .output()
                .unwrap();
            let (printed, status) = (
                String::from_utf8_lossy(&output.stdout),
                output.status.code(),
            );
            assert_eq!(
                status,
                Some(command.contains("# exits 1").into()),
                "{command}\n{printed}"
            );
            let mut rest = &*printed;
            for part in expected
                .lines()
                .flat_map(|line| line.split("..."))
                .map(str::trim)
            {
                rest = rest
                    .split_once(part)
                    .unwrap_or_else(|| panic!("`{command}` does not print {part:?}:\n{printed}"))
                    .1;
            }
            commands += 1;
        }
    }
    commands
}

#[test]
fn the_readme_and_the_tutorial_do_what_they_say() {
    assert!(follow("README.md") >= 5 && follow("docs/tutorial.md") >= 10);
}

/// A difference here is a change to what programs rely on. If it only adds, `RELEVO_BLESS=1` takes it in.
#[test]
fn the_command_reference_and_the_openapi_document_are_as_released() {
    let space = Space::bare("share");
    space.ok(&["generate", "."]);
    for (made, kept) in [
        ("commands.md", "docs/commands.md"),
        ("schemas/openapi.json", "docs/openapi.json"),
    ] {
        if std::env::var_os("RELEVO_BLESS").is_some() {
            fs::write(in_project(kept), space.read(made)).unwrap();
        }
        let (made, old) = (
            space.read(made),
            fs::read_to_string(in_project(kept)).unwrap(),
        );
        assert!(
            made == old,
            "{kept} has changed: {:?}",
            old.lines().zip(made.lines()).find(|(old, new)| old != new)
        );
    }
    assert_has(&space.read("man/man1/relevo-add.1"), &["max\\-attempts"]);
    assert_has(&space.read("completions/relevo.bash"), &["--max-attempts"]);
}

#[test]
#[ignore = "needs the Python checkers"]
fn the_examples_validate_against_the_published_schemas() {
    let space = Space::bare("share");
    space.ok(&["generate", "."]);
    let checked = needs::checker("python")
        .arg("validate.py")
        .args([space.root.join("schemas"), in_project("cli/examples")])
        .output()
        .unwrap();
    assert!(
        checked.status.success() && !checked.stdout.starts_with(b"0"),
        "{}",
        String::from_utf8_lossy(&checked.stderr)
    );
}

#[test]
fn every_link_in_the_docs_leads_to_a_file() {
    let pages = fs::read_dir(in_project("docs"))
        .unwrap()
        .map(|page| page.unwrap().path());
    for page in pages
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"))
        .chain([in_project("README.md")])
    {
        for link in fs::read_to_string(&page)
            .unwrap()
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
        {
            assert!(
                link.contains("://") || page.with_file_name(link).exists(),
                "{}: {link}",
                page.display()
            );
        }
    }
}
