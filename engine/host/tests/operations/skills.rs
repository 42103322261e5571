//! An agent with many skills finds the right one by a search.

use std::path::Path;

use relevo_host::skills::SkillSet;

use crate::rig::Rig;

/// The skills of an agent whose profile restricts none.
fn skills_of_any_agent(rig: &Rig) -> SkillSet {
    rig.write("agents/a.md", "---\n---\n");
    let workspace = &rig.board().workspace;
    let agent = workspace.agents.get("a").unwrap();
    SkillSet::of(workspace, agent, &[]).unwrap()
}

#[test]
fn each_of_160_alike_skills_is_found_first_by_other_forms_of_its_words() {
    let verbs = "translate summarise archive validate merge sort sign publish \
        compress annotate rename redact compare print index encrypt";
    let things = "invoices recipes contracts photos podcasts tickets résumés surveys maps tweets";
    let rig = Rig::new();
    let mut queries = Vec::new();
    for verb in verbs.split(' ') {
        for thing in things.split(' ') {
            let description =
                format!("Use this whenever somebody needs to {verb} a batch of {thing}.");
            let file = format!("skills/s{}/SKILL.md", queries.len());
            rig.write(
                &file,
                &format!("---\ndescription: {description}\n---\nDo it.\n"),
            );
            let plain_singular = thing.trim_end_matches('s').replace('é', "e");
            queries.push(format!("{verb} one {plain_singular}"));
        }
    }
    assert_eq!(queries.len(), 160);

    let skills = skills_of_any_agent(&rig);
    for (number, query) in queries.iter().enumerate() {
        assert_eq!(
            skills.search(query)[0].name,
            format!("s{number}"),
            "{query}"
        );
    }
}

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn every_skill_in_the_real_data_loads_and_is_found_by_its_description() {
    let data = std::env::var_os("RELEVO_TEST_DATA")
        .expect("RELEVO_TEST_DATA must name the folder of real data");
    let rig = Rig::new();
    let workspace = &rig.board().workspace;
    let real_skills = Path::new(&data).join("skills");
    std::os::unix::fs::symlink(real_skills, workspace.root.join("skills")).unwrap();
    let entries = workspace.skills.entries();
    assert_eq!(entries.len(), 82);

    let skills = skills_of_any_agent(&rig);
    assert!(!skills.offered.is_empty());
    for entry in entries.iter() {
        assert!(entry.parsed.is_ok(), "{}", entry.file);
    }
    for skill in &skills.offered {
        assert_eq!(skills.search(&skill.description)[0].name, skill.name);
    }
}
