//! Skills: how they are found, who may use them, and what reaches the model.

use serde_json::json;

use crate::agents::scripted;
use crate::inbox::{Inbox, Received};
use crate::model::{HARNESSES, Turn, play, with_real_clients};
use crate::needs;
use crate::support::{Space, assert_has, assert_has_none, column, json_lines, text};

/// Writes a skill with this front matter. Its body names its folder.
fn skill(space: &Space, folder: &str, front: &str) {
    let name = folder.rsplit('/').next().unwrap();
    space.write(
        &format!("{folder}/SKILL.md"),
        format!("---\n{front}\n---\nThe body of {name}.\n"),
    );
}

/// The code of each finding of `doctor`, with spaces between.
fn codes(space: &Space) -> String {
    let findings = json_lines(&space.relevo(&["doctor", "--json"]).out);
    let codes: Vec<_> = findings
        .iter()
        .map(|finding| text(&finding["code"]))
        .collect();
    codes.join(" ")
}

#[test]
fn a_path_that_is_almost_right_blocks_before_any_model_is_called_and_doctor_finds_every_such_profile()
 {
    let space = scripted("command", "relevo complete", "");
    skill(
        &space,
        "Me\u{301}todos/Investigación profunda",
        "description: Digs",
    );
    let profile = "---\nskills: [Métodos/Investigacion profunda/SKILL.md]\n---\n";
    for file in ["agents/a.md", "agents/b.md"] {
        space.write(file, profile);
    }
    space.ok(&["add", "t", "--agent", "a"]);
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "blocked skill_missing");
    assert_eq!(space.story("1"), "created blocked");
    assert_has(
        &space.message("1"),
        &[
            "agents/a.md:2",
            "tried Métodos/Investigacion profunda/SKILL.md",
            "the nearest is Me\u{301}todos/Investigación profunda/SKILL.md",
        ],
    );
    assert_eq!(codes(&space).matches("skill_missing").count(), 2);

    space.write("agents/a.md", profile.replace("cion", "ción"));
    space.ok(&["run"]);
    assert_has(
        &space.read("prompt1.1"),
        &["The body of Investigación profunda."],
    );
}

#[test]
#[ignore = "needs the agent clients"]
fn on_every_real_client_a_restricted_skill_never_reaches_the_model_and_an_available_one_loads() {
    for harness in ["claude-code", "codex", "gemini", "opencode"] {
        let model = Inbox::new();
        let space = with_real_clients(&model, &[]);
        space.write("relevo.toml", format!("harness = '{harness}'\n{HARNESSES}"));
        // The restricted skill is in every place where some client would look for it by itself.
        for folder in [
            ".claude/skills/zebra",
            ".agents/skills/zebra",
            ".gemini/skills/zebra",
            "../home/.claude/skills/zebra",
            ".claude/skills/haiku",
            "skills/always",
        ] {
            let name = folder.rsplit('/').next().unwrap();
            let front = format!("name: {name}\ndescription: All about {name}");
            skill(&space, folder, &front);
        }
        space.write(
            "agents/a.md",
            "---\nskills: always\navailable_skills: ha*\nmax_attempts: 1\n---\n",
        );
        let root = space.root.clone();
        let turns = [
            Turn::Board("skill", json!({"name": "haiku"})),
            Turn::Board("complete", json!({})),
        ];
        model.answer(move |received| play(received, &root, &turns));
        space.ok(&["add", "t", "--agent", "a"]);
        space.ok(&["run"]);

        let requests = model.bodies_with("# Your card");
        assert_has(
            &requests[0],
            &["The body of always.", "- haiku: All about haiku"],
        );
        assert!(!requests[0].contains("The body of haiku."), "{harness}");
        assert!(requests[1].contains("The body of haiku."), "{harness}");
        for Received { mut body, .. } in model.all() {
            // Gemini shows its model the folder tree, in which any folder's name may stand.
            if harness == "gemini" {
                body = body.replace("───zebra/", "");
            }
            if let Some(at) = body.find("zebra") {
                let start = body.floor_char_boundary(at.saturating_sub(200));
                panic!("{harness} names the skill after: {}", &body[start..at]);
            }
        }
    }
}

/// That a search finds each of 160 is in the tests of `engine/host`.
#[test]
fn an_agent_with_160_skills_is_told_to_search_and_its_search_works() {
    let script = "relevo skills find -- 'sort one invoice' > found; relevo complete";
    let space = scripted("command", script, "");
    for number in 0..160 {
        let things = if number == 77 { "invoices" } else { "photos" };
        let front =
            format!("description: Use this whenever somebody needs to sort a batch of {things}.");
        skill(&space, &format!("skills/s{number}"), &front);
    }
    space.ok(&["add", "t", "--agent", "a"]);
    space.ok(&["run"]);
    assert!(space.read("found").starts_with("- s77:"));

    let listing = space.ok(&["skills", "--agent", "a"]);
    assert_has(&space.read("prompt1.1"), &[&listing, "You have 160 skills"]);
    assert_has(&codes(&space), &["listing_routed", "skill_unused"]);
}

/// That a search finds each of them is in the tests of `engine/host`.
#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn every_skill_in_the_real_data_is_listed_and_an_agent_gets_those_that_are_for_agents() {
    let space = scripted("command", "relevo complete", "");
    std::os::unix::fs::symlink(needs::real_data("skills"), space.root.join("skills")).unwrap();
    let mut skills = space.lines(&["skills"]);
    assert_eq!(skills.len(), 82);

    skills.retain(|skill| skill["for_agents"] == true && skill["shadowed"] == false);
    let offered = space.lines(&["skills", "--agent", "a"]);
    assert_eq!(column(&offered, "name"), column(&skills, "name"));
}

#[test]
fn who_may_name_a_skill_and_whom_it_lets_an_agent_spawn() {
    // Once the agent has loaded `judge`, it may spawn only whom that skill allows.
    let script = r#"
        try() { relevo "$@" > /dev/null 2>&1 && printf y >> tried || printf n >> tried; }
        if [ $RELEVO_CARD.$RELEVO_ATTEMPT = 1.1 ]; then
            try skills load deploy
            try add t --agent b --skill deploy
            try add t --agent grader
            try add t --agent b
            try skills load judge
            try add t --agent grader
            try add t --agent b
        fi
        relevo complete"#;
    let space = scripted("command", script, "");
    space.write("agents/a.md", "---\nspawns: b\n---\n");
    space.write("agents/b.md", "---\n---\n");
    skill(
        &space,
        "skills/deploy",
        "description: Use when: asked\nargument-hint: [a] [b]\ndisableModelInvocation: true",
    );
    skill(&space, "skills/lore", "user-invocable: false");
    skill(&space, "skills/judge", "allowed-tools: Read Agent(grader)");
    space.write("skills/judge/agents/grader.md", "Grade it.");
    assert_has(
        &space
            .exits(2, &["add", "t", "--agent", "a", "--skill", "lore"])
            .err,
        &["user-invocable"],
    );
    assert_has(
        &space.exits(2, &["add", "t", "--agent", "judge/grader"]).err,
        &["private to the skill `judge`"],
    );

    space.ok(&["add", "t", "--agent", "a"]);
    space.ok(&["add", "t", "--agent", "a", "--skill", "deploy"]);
    space.ok(&["run"]);
    assert_eq!(space.read("tried"), "nnnyyyn");
    assert_eq!(space.card("4")["agent"], "judge/grader");
    assert_has_none(&space.read("prompt1.1"), &["deploy"]);
    assert_has(&space.read("prompt2.1"), &["The body of deploy."]);
}

#[test]
fn a_toolbox_counts_only_when_switched_on_and_doctor_advises() {
    let space = Space::new();
    space.write(
        "toolboxes/docs/agents/senior-engineer.md",
        "---\nskills: style\navailable_skills: docs\n---\n",
    );
    skill(&space, "toolboxes/docs/skills/style", "");
    skill(
        &space,
        "toolboxes/docs/skills/links",
        "description: Checks links",
    );
    skill(&space, "skills/style", "description: Checks links.");
    for n in 0..6 {
        skill(
            &space,
            &format!(".claude/skills/long{n}"),
            &format!("name: style\ndescription: {}", "word ".repeat(400)),
        );
    }
    assert_has(
        &space
            .exits(2, &["skills", "--agent", "docs:senior-engineer"])
            .err,
        &["toolboxes = [\"docs\"]"],
    );

    space.write("relevo.toml", "toolboxes = ['docs']");
    let seen = space.lines(&["skills", "--agent", "docs:senior-engineer"]);
    assert_eq!(column(&seen, "name"), json!(["docs:style", "docs:links"]));
    assert_eq!(column(&seen, "how"), json!(["preloaded", "listed"]));
    assert_has(
        &codes(&space),
        &[
            "description_missing",
            "description_long",
            "description_duplicate",
            "skill_shadowed",
            "listing_truncated",
            "job_title",
        ],
    );
}

#[test]
fn no_worker_gets_round_a_hook_that_cannot_run() {
    let space = scripted(
        "command",
        "relevo skip 'nothing to do'",
        "hooks.before_close = './gone.sh'",
    );
    space.ok(&["add", "t", "--agent", "a", "--max-attempts", "1"]);
    space.add("relevo add child --run true", &["--max-attempts", "1"]);
    space.ok(&["add", "outside", "--max-attempts", "1"]);
    space.exits(1, &["skip", "nothing", "--token", &space.claim(&[])]);
    space.exits(1, &["run"]);
    assert_eq!(
        ["1", "2", "3"].map(|card| space.stands(card)),
        ["failed hook_failed"; 3]
    );
}
