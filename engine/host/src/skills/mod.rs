//! Which skills an agent gets in full, and which it is offered.

mod find;
mod spawning;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use relevo_core::internal::{composed, glob_matcher, is_glob};
use relevo_core::{Code, Error, Reason, Result};
use relevo_definitions::agents::Agent;
use relevo_definitions::names::nearest;
use relevo_definitions::search::rank;
use relevo_definitions::settings::SkillLimits;
use relevo_definitions::skills::Skill;
use relevo_definitions::workspace::Workspace;
use relevo_harness::{HarnessKind, Style};

pub use find::find;
pub use spawning::Spawning;

const MOST_FOUND: usize = 10;

pub struct SkillSet {
    pub agent: Arc<Agent>,
    pub preloaded: Vec<Arc<Skill>>,
    /// Those that it may load on demand.
    pub offered: Vec<Arc<Skill>>,
    pub limits: SkillLimits,
}

impl SkillSet {
    /// Those of the attempt that `agent` is running on this card.
    pub fn of_attempt(
        workspace: &Workspace,
        agent: &str,
        card: &relevo_core::internal::Dossier,
    ) -> Result<Self> {
        Self::of(
            workspace,
            workspace.agents.get(agent)?,
            &card.claimed_fields().skills,
        )
    }

    /// `of_card` are those that its card names.
    pub fn of(workspace: &Workspace, agent: Arc<Agent>, of_card: &[String]) -> Result<Self> {
        let (entries, toolbox) = (
            workspace.skills.entries(),
            agent.name.split_once(':').map(|(toolbox, _)| toolbox),
        );
        let mut preloaded = Vec::<Arc<Skill>>::new();
        for (named, by_card) in agent
            .skills
            .iter()
            .map(|name| (name, false))
            .chain(of_card.iter().map(|name| (name, true)))
        {
            let skill = find(workspace, &entries, named, toolbox);
            let skill = skill.map_err(|error| {
                if error.place().is_some() || by_card {
                    error
                } else {
                    error.at(agent.place("skills"))
                }
            })?;
            if skill.for_people_only && !by_card {
                return Err(Error::invalid(format!(
                    "the skill `{named}` has `disable-model-invocation`, so a profile cannot preload it"
                ))
                .at(agent.place("skills"))
                .with_hint("name it in the `skills` of a card or a flow instead"));
            }
            preloaded.extend(
                preloaded
                    .iter()
                    .all(|known| known.file != skill.file)
                    .then_some(skill),
            );
        }
        let mut names = HashSet::new();
        let usable = entries
            .iter()
            .filter(|entry| names.insert(&entry.name))
            .filter_map(|entry| entry.parsed.clone().ok());
        let is_available = |skill: &Skill| {
            agent
                .available_skills
                .as_ref()
                .is_none_or(|list| list.iter().any(|pattern| selects(pattern, skill, toolbox)))
        };
        let offered = usable
            .filter(|skill| {
                !skill.for_people_only
                    && is_available(skill)
                    && preloaded.iter().all(|known| known.file != skill.file)
            })
            .collect();
        Ok(Self {
            preloaded,
            offered,
            limits: workspace.settings.current().skills,
            agent,
        })
    }

    pub fn entry(&self, skill: &Skill) -> String {
        const CUT: &str = " [cut; load it for the rest]";
        let entry = format!("- {}: {}", skill.name, skill.description);
        match entry.chars().count() > self.limits.entry {
            true => entry
                .chars()
                .take(self.limits.entry.saturating_sub(CUT.len()))
                .chain(CUT.chars())
                .collect(),
            false => entry.trim_end_matches([':', ' ']).to_owned(),
        }
    }

    pub fn full_listing(&self) -> String {
        self.offered
            .iter()
            .map(|skill| self.entry(skill))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Whether the listing is over its budget, so that the agent searches instead.
    pub fn is_routed(&self) -> bool {
        self.full_listing().chars().count() > self.limits.budget
    }

    /// Its part of the prompt. A bare model calls no tools, so it is offered nothing.
    pub fn text(&self, root: &Path, kind: HarnessKind) -> String {
        let (load, search) = match kind.style() {
            Style::Script => (
                "run `relevo skills load NAME`",
                "run `relevo skills find WORDS`",
            ),
            _ => ("call `skill` with its name", "call `find_skills`"),
        };
        let listing = match self.offered.len() {
            _ if kind.style() == Style::BareModel => None,
            0 => None,
            count if self.is_routed() => {
                let mut room = self.limits.budget;
                let fits = |name: &&str| {
                    room.checked_sub(name.chars().count() + 2)
                        .inspect(|left| room = *left)
                        .is_some()
                };
                let names: Vec<_> = self
                    .offered
                    .iter()
                    .map(|skill| skill.name.as_str())
                    .take_while(fits)
                    .collect();
                Some(format!(
                    "You have {count} skills, too many to describe here. Before you start, {search} with what you need to do: it searches \
                     them all. To use one, {load}. The names of {} of them:\n\n{}",
                    names.len(),
                    names.join(", ")
                ))
            }
            _ => Some(format!(
                "If one of these fits your work, {load} first, and follow it.\n\n{}",
                self.full_listing()
            )),
        };
        let listing = listing.map(|listing| format!("## Skills that you can load\n\n{listing}"));
        self.preloaded
            .iter()
            .map(|skill| skill.in_full(root))
            .chain(listing)
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Skill>> + Clone {
        self.preloaded.iter().chain(&self.offered)
    }

    /// Best first.
    pub fn search(&self, query: &str) -> Vec<Arc<Skill>> {
        let skills: Vec<_> = self.all().collect();
        let ranked = rank(
            query,
            skills
                .iter()
                .map(|skill| (skill.name.as_str(), skill.description.as_str())),
        );
        let by_name = self.get(query.trim()).ok();
        let others = ranked
            .into_iter()
            .map(|found| skills[found.index].clone())
            .filter(|skill| {
                by_name
                    .as_ref()
                    .is_none_or(|named| named.file != skill.file)
            });
        by_name
            .clone()
            .into_iter()
            .chain(others)
            .take(MOST_FOUND)
            .collect()
    }

    /// The error says nothing of skills that the agent may not have.
    pub fn get(&self, name: &str) -> Result<Arc<Skill>> {
        let name = composed(name);
        let in_a_toolbox = || {
            self.all().find(|skill| {
                skill
                    .name
                    .split_once(':')
                    .is_some_and(|(_, bare)| bare == name)
            })
        };
        self.all()
            .find(|skill| skill.name == name)
            .or_else(in_a_toolbox)
            .cloned()
            .ok_or_else(|| {
                let near = nearest(&name, self.all().map(|skill| skill.name.as_str()))
                    .map(|near| format!("did you mean `{near}`?"));
                Error::refused(format!(
                    "the agent `{}` has no skill `{name}`",
                    self.agent.name
                ))
                .with_hint(near.unwrap_or_else(|| "search for it by what it does".to_owned()))
            })
    }

    /// With the preloaded skills in hand, and these that it has loaded.
    pub fn spawning<'a>(
        &self,
        workspace: &Workspace,
        loaded: impl Iterator<Item = &'a String>,
    ) -> Spawning {
        Spawning::new(
            workspace,
            self.agent.clone(),
            self.preloaded
                .iter()
                .cloned()
                .chain(loaded.filter_map(|name| self.get(name).ok()))
                .collect(),
        )
    }
}

/// A name, a glob, a folder or a toolbox.
pub fn selects(pattern: &str, skill: &Skill, own_toolbox: Option<&str>) -> bool {
    let (pattern, (toolbox, bare)) = (composed(pattern), skill.name.split_once(':').unzip());
    let names = [
        Some(skill.name.as_str()),
        toolbox,
        bare.filter(|_| toolbox == own_toolbox),
        Some(skill.folder()),
    ];
    let glob = is_glob(&pattern).then(|| glob_matcher(&pattern)).flatten();
    names.into_iter().flatten().any(|name| {
        composed(name) == pattern.trim_end_matches('/')
            || glob.as_ref().is_some_and(|glob| glob.is_match(name))
    })
}

pub fn missing(error: &Error) -> Reason {
    Reason::new(Code::SkillMissing, error.to_string()).with_hint(format!(
        "{}; the card then goes on by itself",
        error.hint().unwrap_or("correct it")
    ))
}

/// The toolbox of an agent or a skill whose name is `TOOLBOX:NAME`.
pub fn toolbox_of(name: &str) -> Option<&str> {
    name.split_once(':').map(|(toolbox, _)| toolbox)
}
