//! An agent's attempt finding and loading its skills.

use std::collections::BTreeSet;

use relevo_core::internal::{Command, Dossier, Source};
use relevo_core::{Change, Error, Result};
use relevo_runner::Parcel;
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
    /// For an attempt on a remote worker to fetch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Parcel>,
}

/// Which tools are of any use to an attempt.
#[derive(Serialize, Deserialize)]
pub struct Abilities {
    pub loads_skills: bool,
    pub searches_skills: bool,
    pub spawns: bool,
}

pub fn abilities(call: &Call, _: Nothing) -> Result<Abilities> {
    let Ok((skills, _)) = own_skills(call) else {
        return Ok(Abilities {
            loads_skills: false,
            searches_skills: false,
            spawns: call.actor.agent_name().is_none(),
        });
    };
    let workspace = &call.host.workspace;
    // A skill that it loads later may bring agents of its own.
    let with_agents = skills
        .offered
        .iter()
        .filter(|skill| workspace.root.join(skill.folder()).join("agents").is_dir());
    let spawns = !skills.agent.spawns.is_empty()
        || !skills
            .spawning(workspace, with_agents.map(|skill| &skill.name))
            .allowed()
            .is_empty();
    Ok(Abilities {
        loads_skills: !skills.offered.is_empty(),
        searches_skills: skills.is_routed(),
        spawns,
    })
}

fn own_skills(call: &Call) -> Result<(SkillSet, Dossier)> {
    let card = call.host.engine.dossier(call.attempt()?.card.into())?;
    let agent = call
        .actor
        .agent_name()
        .ok_or_else(|| Error::refused("only an agent's attempt has skills"))?;
    Ok((call.host.skills_of(agent, &card)?, card))
}

pub fn search(call: &Call, SkillSearch { query }: SkillSearch) -> Result<Vec<SkillText>> {
    let (skills, _) = own_skills(call)?;
    let found = skills.search(&query);
    Ok(found
        .iter()
        .map(|skill| SkillText {
            name: skill.name.clone(),
            text: skills.entry(skill),
            files: Vec::new(),
        })
        .collect())
}

pub fn load(call: &Call, SkillName { name }: SkillName) -> Result<SkillText> {
    let ((skills, card), workspace) = (own_skills(call)?, &call.host.workspace);
    let skill = skills.get(&name)?;
    let [before, after] = [None, Some(&skill.name)].map(|more| {
        skills
            .spawning(workspace, card.loaded_skills().chain(more))
            .allowed()
    });
    let spawning = if before == after {
        String::new()
    } else {
        format!(
            "\n\nYou may now `add` children only for: {}",
            after.join(", ")
        )
    };
    let mut text = call.redact(&skill.in_full(&workspace.root)) + &spawning;
    let files = if call.is_remote() {
        call.host.pack_skill(&skill, &mut text)?
    } else {
        Vec::new()
    };
    let hash = call
        .host
        .blobs
        .put(text.as_bytes())
        .map_err(|error| Error::io("write in", &workspace.store, error))?;
    call.submit(Command::Record(
        call.attempt()?,
        Change::SkillLoaded {
            name: skill.name.clone(),
            hash,
        },
    ))?;
    Ok(SkillText {
        name: skill.name.clone(),
        text,
        files,
    })
}

/// The skills that agents have had; none if no agent has run.
pub fn used(call: &Call, _: Nothing) -> Result<Option<BTreeSet<String>>> {
    call.host.engine.look(|state| state.skills_used().cloned())
}
