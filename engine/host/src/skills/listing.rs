//! What a prompt says about an agent's skills.

use std::path::Path;

use relevo_definitions::skills::Skill;
use relevo_harness::{HarnessKind, Style};

use super::set::SkillSet;

/// What ends an entry that was too long.
const CUT_MARK: &str = " [cut; load it for the rest]";
const SEPARATOR: &str = ", ";

/// How an agent is told to reach its skills.
struct Directions {
    load: &'static str,
    search: &'static str,
}

const BY_COMMAND: Directions = Directions {
    load: "run `relevo skills load NAME`",
    search: "run `relevo skills find WORDS`",
};
const BY_TOOL: Directions = Directions {
    load: "call `skill` with its name",
    search: "call `find_skills`",
};

impl SkillSet {
    /// The skills' part of the prompt: the preloaded ones in full, and the offer of the others.
    pub fn text(&self, root: &Path, kind: HarnessKind) -> String {
        let mut parts: Vec<_> = self
            .preloaded
            .iter()
            .map(|skill| skill.in_full(root))
            .collect();
        let offer = match kind.style() {
            // It calls no tools, so it could load nothing.
            Style::BareModel => None,
            Style::Script => self.offer(&BY_COMMAND),
            Style::Client => self.offer(&BY_TOOL),
        };
        parts.extend(offer);
        parts.join("\n\n")
    }

    /// A skill's line in a listing: its name and its description, within the limit.
    pub fn entry(&self, skill: &Skill) -> String {
        let entry = format!("- {}: {}", skill.name, skill.description);
        if entry.chars().count() <= self.limits.entry {
            // The description may be empty.
            return entry.trim_end_matches([':', ' ']).to_owned();
        }
        let room = self.limits.entry.saturating_sub(CUT_MARK.len());
        entry.chars().take(room).chain(CUT_MARK.chars()).collect()
    }

    /// A line for each skill that is offered, however long that makes it.
    pub fn full_listing(&self) -> String {
        let entries: Vec<_> = self.offered.iter().map(|skill| self.entry(skill)).collect();
        entries.join("\n")
    }

    /// Whether the listing is over its budget, so that the agent searches instead.
    pub fn is_routed(&self) -> bool {
        self.full_listing().chars().count() > self.limits.budget
    }

    fn offer(&self, directions: &Directions) -> Option<String> {
        if self.offered.is_empty() {
            return None;
        }
        let Directions { load, search } = directions;
        let offer = if self.is_routed() {
            let names = self.names_within_budget();
            format!(
                "You have {} skills, too many to describe here. \
                 Before you start, {search} with what you need to do: it searches them all. \
                 To use one, {load}. The names of {} of them:\n\n{}",
                self.offered.len(),
                names.len(),
                names.join(SEPARATOR)
            )
        } else {
            let listing = self.full_listing();
            format!("If one of these fits your work, {load} first, and follow it.\n\n{listing}")
        };
        Some(format!("## Skills that you can load\n\n{offer}"))
    }

    fn names_within_budget(&self) -> Vec<&str> {
        let mut names = Vec::new();
        let mut used = 0;
        for skill in &self.offered {
            used += skill.name.chars().count() + SEPARATOR.len();
            if used > self.limits.budget {
                break;
            }
            names.push(skill.name.as_str());
        }
        names
    }
}
