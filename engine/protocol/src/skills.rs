//! What an agent's attempt asks about its skills.

use relevo_runner::Parcel;
use serde::{Deserialize, Serialize};

/// Looks for skills by what they are for.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillSearch {
    /// What needs doing.
    pub query: String,
}

/// Asks for one skill in full.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillName {
    pub name: String,
}

/// A skill, as an agent reads it.
#[derive(Serialize, Deserialize)]
pub struct SkillText {
    pub name: String,
    /// From a search, its entry in the listing. Once it is loaded, all of it.
    pub text: String,
    /// The files that an attempt on a remote worker must fetch.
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
