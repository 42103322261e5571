//! The names of skills, and the patterns that select them.
//!
//! A skill or an agent in a toolbox is called `TOOLBOX:NAME`. Inside that toolbox, its bare name is
//! enough.

use relevo_core::internal::{composed, glob_matcher, is_glob};
use relevo_definitions::skills::Skill;

/// The toolbox of the skill or agent with this name, if it is in one.
pub fn toolbox_of(name: &str) -> Option<&str> {
    name.split_once(':').map(|(toolbox, _)| toolbox)
}

/// The name without its toolbox, if it has one.
pub(super) fn bare_name(name: &str) -> Option<&str> {
    name.split_once(':').map(|(_, bare)| bare)
}

/// Whether an entry of `available_skills` selects this skill: by its name, its folder or its
/// toolbox, or by a glob of one of those. `own_toolbox` is that of the agent.
pub fn selects(pattern: &str, skill: &Skill, own_toolbox: Option<&str>) -> bool {
    let toolbox = toolbox_of(&skill.name);
    let mut names = vec![skill.name.as_str(), skill.folder()];
    names.extend(toolbox);
    if toolbox == own_toolbox {
        names.extend(bare_name(&skill.name));
    }

    let pattern = composed(pattern);
    let literal = pattern.trim_end_matches('/');
    if names.iter().any(|name| composed(name) == literal) {
        return true;
    }
    is_glob(&pattern)
        && glob_matcher(&pattern).is_some_and(|glob| names.iter().any(|name| glob.is_match(name)))
}
