//! An agent's attempt finding and loading its skills.

use std::collections::BTreeSet;

use relevo_core::internal::{Command, Dossier, Source};
use relevo_core::{Change, Error, Result};
use relevo_service::skills::SkillSet;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::operation::Nothing;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillSearch {
    /// What needs doing
    pub query: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillName {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct SkillText {
    pub name: String,
    /// From a search, its entry in the listing; once loaded, all of it.
    pub text: String,
}

fn own_skills(call: &Call) -> Result<(SkillSet, Dossier)> {
    let card = call.host.engine.dossier(call.attempt()?.card.into())?;
    let agent = call.actor.agent_name().ok_or_else(|| Error::refused("only an agent's attempt has skills"))?;
    Ok((call.host.skills_of(agent, &card)?, card))
}

pub fn search(call: &Call, SkillSearch { query }: SkillSearch) -> Result<Vec<SkillText>> {
    let (skills, _) = own_skills(call)?;
    let found = skills.search(&query);
    Ok(found.iter().map(|skill| SkillText { name: skill.name.clone(), text: skills.entry(skill) }).collect())
}

pub fn load(call: &Call, SkillName { name }: SkillName) -> Result<SkillText> {
    let ((skills, card), workspace) = (own_skills(call)?, &call.host.workspace);
    let skill = skills.get(&name)?;
    let [before, after] =
        [None, Some(&skill.name)].map(|more| skills.spawning(workspace, card.loaded_skills().chain(more)).allowed());
    let spawning = if before == after {
        String::new()
    } else {
        format!("\n\nYou may now `add` children only for: {}", after.join(", "))
    };
    let text = call.redact(&skill.in_full(&workspace.root)) + &spawning;
    let hash = call.host.blobs.put(text.as_bytes()).map_err(|error| Error::io("write in", &workspace.store, error))?;
    call.submit(Command::Record(call.attempt()?, Change::SkillLoaded { name: skill.name.clone(), hash }))?;
    Ok(SkillText { name: skill.name.clone(), text })
}

/// The skills that agents have had; none if no agent has run.
pub fn used(call: &Call, _: Nothing) -> Result<Option<BTreeSet<String>>> {
    call.host.engine.look(|state| state.skills_used().cloned())
}
