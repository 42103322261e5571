use serde_json::json;

use crate::agents::scripted;
use crate::inbox::Inbox;
use crate::model::{Turn, play, with_real_clients, *};
use crate::needs;
use crate::support::*;

fn skill(space: &Space, folder: &str, front: &str) {
    let name = folder.rsplit('/').next().unwrap();
    space.write(
        &format!("{folder}/SKILL.md"),
        format!("---\n{front}\n---\nThe body of {name}.\n"),
    );
}

fn codes(space: &Space) -> String {
    json_lines(&space.relevo(&["doctor", "--json"]).out)
        .iter()
        .map(|found| format!("{} ", found["code"].as_str().unwrap()))
        .collect()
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
    ["agents/a.md", "agents/b.md"]
        .iter()
        .for_each(|file| space.write(file, profile));
    space.ok(&["add", "t", "--agent", "a"]);
    space.exits(1, &["run"]);
    assert_eq!(
        (space.stands("1").as_str(), space.story("1").as_str()),
        ("blocked skill_missing", "created blocked")
    );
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
        for folder in [
            ".claude/skills/zebra",
            ".agents/skills/zebra",
            ".gemini/skills/zebra",
            "../home/.claude/skills/zebra",
            ".claude/skills/haiku",
            "skills/always",
        ] {
            let name = folder.rsplit('/').next().unwrap();
            skill(
                &space,
                folder,
                &format!("name: {name}\ndescription: All about {name}"),
            );
        }
        space.write(
            "agents/a.md",
            "---\nskills: always\navailable_skills: ha*\nmax_attempts: 1\n---\n",
        );
        let (root, turns) = (
            space.root.clone(),
            [
                Turn::Board("skill", json!({"name": "haiku"})),
                Turn::Board("complete", json!({})),
            ],
        );
        model.answer(move |received| play(received, &root, &turns));
        space.ok(&["add", "t", "--agent", "a"]);
        space.ok(&["run"]);
        let requests: Vec<_> = model
            .all()
            .iter()
            .map(|request| request.body.clone())
            .filter(|body| body.contains("# Your card"))
            .collect();
        assert_has(
            &requests[0],
            &["The body of always.", "- haiku: All about haiku"],
        );
        assert!(
            !requests[0].contains("The body of haiku.")
                && requests[1].contains("The body of haiku."),
            "{harness}"
        );
        // Gemini shows its model the folder tree, in which any folder's name may stand.
        let mut received = model.all().into_iter().map(|request| {
            if harness == "gemini" {
                request.body.replace("───zebra/", "")
            } else {
                request.body
            }
        });
        assert_eq!(
            received.find_map(|body| body
                .find("zebra")
                .map(|at| body[body.floor_char_boundary(at - 200)..at].to_owned())),
            None,
            "{harness}"
        );
    }
}

#[test]
fn with_160_skills_an_agent_can_still_find_each() {
    let space = scripted(
        "command",
        "while read -r words; do relevo skills find -- \"$words\" | head -n 1; done < wanted > found; relevo complete",
        "",
    );
    let kinds = [
        "invoices",
        "recipes",
        "contracts",
        "photos",
        "podcasts",
        "tickets",
        "résumés",
        "surveys",
        "maps",
        "tweets",
    ];
    let verbs = "translate summarise archive validate merge sort sign publish compress annotate rename redact compare print index encrypt";
    let pairs: Vec<_> = verbs
        .split(' ')
        .flat_map(|verb| kinds.map(|kind| (verb, kind)))
        .collect();
    for (at, (verb, kind)) in pairs.iter().enumerate() {
        skill(
            &space,
            &format!("skills/s{at}"),
            &format!("description: Use this whenever somebody needs to {verb} a batch of {kind}."),
        );
    }
    space.write(
        "wanted",
        pairs
            .iter()
            .map(|(verb, kind)| {
                format!(
                    "{verb} one {}\n",
                    kind.trim_end_matches('s').replace('é', "e")
                )
            })
            .collect::<String>(),
    );
    space.ok(&["add", "t", "--agent", "a"]);
    space.ok(&["run"]);
    let found: Vec<_> = space
        .read("found")
        .lines()
        .map(|line| line.split(':').next().unwrap().to_owned())
        .collect();
    assert_eq!(
        found,
        (0..160).map(|at| format!("- s{at}")).collect::<Vec<_>>()
    );
    assert_has(
        &space.read("prompt1.1"),
        &[
            &space.ok(&["skills", "--agent", "a"]),
            "You have 160 skills",
        ],
    );
    assert_has(&codes(&space), &["listing_routed", "skill_unused"]);
}

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn every_skill_in_the_real_data_loads_and_is_found_by_its_description() {
    let data = needs::real_data("skills");
    let space = scripted(
        "command",
        "while read -r words; do relevo skills find -- \"$words\" | head -n 1; done < wanted > found; relevo complete",
        "",
    );
    std::os::unix::fs::symlink(data, space.root.join("skills")).unwrap();
    let skills = space.lines(&["skills"]);
    assert_eq!(skills.len(), 82);
    let offered: Vec<_> = skills
        .iter()
        .filter(|skill| skill["for_agents"] == true && skill["shadowed"] == false)
        .collect();
    space.write(
        "wanted",
        offered
            .iter()
            .map(|skill| format!("{}\n", skill["description"].as_str().unwrap()))
            .collect::<String>(),
    );
    space.ok(&["add", "t", "--agent", "a"]);
    space.ok(&["run"]);
    assert_eq!(space.read("found").lines().count(), offered.len());
    for (line, skill) in space.read("found").lines().zip(offered) {
        assert!(
            line.starts_with(&format!("- {}:", skill["name"].as_str().unwrap())),
            "{line}\n{skill}"
        );
    }
}

#[test]
fn who_may_name_a_skill_and_whom_it_lets_an_agent_spawn() {
    let script = r#"try() { relevo "$@" > /dev/null 2>&1 && printf y >> tried || printf n >> tried; }
        if [ $RELEVO_CARD.$RELEVO_ATTEMPT = 1.1 ]; then
            try skills load deploy; try add t --agent b --skill deploy; try add t --agent grader; try add t --agent b
            try skills load judge; try add t --agent grader; try add t --agent b
        fi; relevo complete"#;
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
    assert_eq!(
        (space.read("tried").as_str(), &space.card("4")["agent"]),
        ("nnnyyyn", &json!("judge/grader"))
    );
    assert!(
        !space.read("prompt1.1").contains("deploy")
            && space.read("prompt2.1").contains("The body of deploy.")
    );
}

#[test]
fn a_toolbox_counts_only_when_switched_on_and_doctor_advises() {
    let space = Space::new();
    space.write(
        "toolboxes/docs/agents/senior-engineer.md",
        "---\nskills: style\navailable_skills: docs\n---\n",
    );
    [
        ("toolboxes/docs/skills/style", ""),
        ("toolboxes/docs/skills/links", "description: Checks links"),
        ("skills/style", "description: Checks links."),
    ]
    .iter()
    .for_each(|(folder, front)| skill(&space, folder, front));
    (0..6).for_each(|n| {
        skill(
            &space,
            &format!(".claude/skills/long{n}"),
            &format!("name: style\ndescription: {}", "word ".repeat(400)),
        )
    });
    assert_has(
        &space
            .exits(2, &["skills", "--agent", "docs:senior-engineer"])
            .err,
        &["toolboxes = [\"docs\"]"],
    );
    space.write("relevo.toml", "toolboxes = ['docs']");
    let seen: Vec<_> = space
        .lines(&["skills", "--agent", "docs:senior-engineer"])
        .iter()
        .map(|skill| json!([skill["name"], skill["how"]]))
        .collect();
    assert_eq!(
        json!(seen),
        json!([["docs:style", "preloaded"], ["docs:links", "listed"]])
    );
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
    space.exits(
        1,
        &[
            "skip",
            "nothing",
            "--token",
            space.json(&["claim"])["token"].as_str().unwrap(),
        ],
    );
    space.exits(1, &["run"]);
    assert_eq!(
        ["1", "2", "3"].map(|card| space.stands(card)),
        ["failed hook_failed"; 3]
    );
}
