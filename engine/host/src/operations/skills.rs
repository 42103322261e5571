//! An agent's attempt finds and loads its skills.

use std::collections::BTreeSet;

use relevo_core::internal::{Command, Dossier, Source};
use relevo_core::{Change, Error, Result};
use relevo_protocol::skills::{Abilities, SkillName, SkillSearch, SkillText};

use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::remote::pack_skill;
use crate::skills::SkillSet;

/// Which tools are worth offering to the caller.
pub fn abilities(board: &OpenBoard, caller: &Caller) -> Abilities {
    // A command has no skills, and an agent whose profile is broken by now must still report.
    let Ok((skills, _card)) = own_skills(board, caller) else {
        return Abilities {
            loads_skills: false,
            searches_skills: false,
            spawns: !caller.is_agent(),
        };
    };
    let workspace = &board.workspace;
    // A skill that it loads later may bring agents of its own.
    let with_agents = skills
        .offered
        .iter()
        .filter(|skill| workspace.root.join(skill.folder()).join("agents").is_dir())
        .map(|skill| &skill.name);
    let through_skills = skills.spawning(workspace, with_agents).allowed();
    Abilities {
        loads_skills: !skills.offered.is_empty(),
        searches_skills: skills.is_routed(),
        spawns: !skills.agent.spawns.is_empty() || !through_skills.is_empty(),
    }
}

/// The skills that match a need, best first.
pub fn search(board: &OpenBoard, caller: &Caller, search: SkillSearch) -> Result<Vec<SkillText>> {
    let (skills, _card) = own_skills(board, caller)?;
    let found = skills.search(&search.query);
    Ok(found
        .iter()
        .map(|skill| SkillText {
            name: skill.name.clone(),
            text: skills.entry(skill),
            files: Vec::new(),
        })
        .collect())
}

/// One skill in full. Loading it is an event.
pub fn load(board: &OpenBoard, caller: &Caller, wanted: SkillName) -> Result<SkillText> {
    let workspace = &board.workspace;
    let (skills, card) = own_skills(board, caller)?;
    let skill = skills.get(&wanted.name)?;
    let mut text = caller.redact(board, &skill.in_full(&workspace.root));

    let spawned_before = skills.spawning(workspace, card.loaded_skills()).allowed();
    let spawned_after = skills
        .spawning(workspace, card.loaded_skills().chain([&skill.name]))
        .allowed();
    if spawned_after != spawned_before {
        text += &format!(
            "\n\nYou may now `add` children only for: {}",
            spawned_after.join(", ")
        );
    }
    let files = if caller.is_remote() {
        pack_skill(board, &skill, &mut text)?
    } else {
        Vec::new()
    };
    let loaded = Change::SkillLoaded {
        name: skill.name.clone(),
        hash: board.keep(text.as_bytes())?,
    };
    board
        .engine
        .submit(caller.request(Command::Record(caller.attempt()?, loaded)))?;
    Ok(SkillText {
        name: skill.name.clone(),
        text,
        files,
    })
}

/// The skills that agents have had. `None` if no agent has run.
pub fn used(board: &OpenBoard) -> Result<Option<BTreeSet<String>>> {
    board.engine.look(|state| state.skills_used().cloned())
}

fn own_skills(board: &OpenBoard, caller: &Caller) -> Result<(SkillSet, Dossier)> {
    let card = board.dossier(caller.attempt()?.card)?;
    let Some(agent) = caller.actor.agent_name() else {
        return Err(Error::refused("only an agent's attempt has skills"));
    };
    Ok((SkillSet::of_attempt(&board.workspace, agent, &card)?, card))
}
