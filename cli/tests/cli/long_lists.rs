//! A list that is too long for a variable is never taken for an empty one.

use crate::support::{Space, assert_has};

const NOTES: [&str; 4] = ["--input", "notes/*.md", "--max-attempts", "1"];

/// A workspace whose notes have more names than a variable holds, and a script that reads the list.
fn with_many_notes() -> Space {
    let space = Space::new();
    for number in 0..600 {
        space.write(&format!("notes/{number:0220}.md"), "text");
    }
    space.write("tools/count.sh", "echo \"$RELEVO_INPUTS\" | wc -l");
    space
}

#[test]
fn a_step_that_reads_the_list_fails_wherever_it_does_so() {
    let space = with_many_notes();
    space.write("tools/outer.sh", "sh \"$(dirname \"$0\")/count.sh\"");
    let hidden = "$(printenv RELEVO_IN''PUTS)";
    let cards = [
        space.add("echo $RELEVO_INPUTS | wc -w", &NOTES),
        space.add("sh tools/outer.sh", &NOTES),
        space.add("cd tools && sh count.sh", &NOTES),
        space.add(
            "true",
            &[&NOTES[..], &["--check", "sh tools/count.sh"]].concat(),
        ),
        space.add(
            "true",
            &[&NOTES[..], &["--when", "sh tools/count.sh; false"]].concat(),
        ),
        space.add(&format!("cat {hidden}; true"), &NOTES),
        space.add(
            &format!("basename {hidden} > index.md"),
            &[&NOTES[..], &["--output", "index.md"]].concat(),
        ),
    ];
    space.exits(1, &["run"]);
    for id in cards {
        assert_eq!(space.card(&id)["state"], "failed", "card {id}");
        assert_has(&space.message(&id), &["RELEVO_INPUTS", "RELEVO_CARD_FILE"]);
    }
}

#[test]
fn a_hook_that_reads_the_list_fails_the_attempt() {
    let space = with_many_notes();
    space.write("relevo.toml", "hooks.before_close = 'sh tools/count.sh'");
    let id = space.add("true", &NOTES);
    space.exits(1, &["run"]);
    assert_has(
        &space.message(&id),
        &["before_close", "tools/count.sh", "RELEVO_INPUTS"],
    );
}

#[test]
fn a_card_that_never_reads_the_list_works() {
    let space = with_many_notes();
    space.write("README.md", "Scripts get RELEVO_INPUTS.");
    space.write(
        "index.sh",
        "# Not RELEVO_INPUTS, which is too long.\nenv; cat README.md; ls notes > $RELEVO_OUTPUTS",
    );
    space.add(
        "sh index.sh",
        &[&NOTES[..], &["--output", "index.md"]].concat(),
    );
    space.ok(&["run"]);
    assert_eq!(space.read("index.md").lines().count(), 600);
}
