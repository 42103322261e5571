//! Lists that are too long for a variable.
//!
//! The system refuses to start a process with such a value. Without the variable, a loop over it
//! would succeed having done nothing. So the variable holds a stand-in: a path that can be neither
//! opened nor created.
//!
//! Nothing tells us when a process reads a variable, so a step that needs the list is caught in two
//! ways. It is not started if its command, or a script that the command leads to, names the
//! variable. And it fails if the stand-in turns up in what it printed or wrote. Any other step runs
//! as usual.

use std::collections::BTreeMap;
use std::path::Path;

use crate::keeper::Job;
use crate::scripts::Scripts;

/// Linux refuses to start a process with a variable of 128 KiB.
const LONGEST_VALUE: usize = 120 << 10;
const LISTS: [&str; 3] = ["RELEVO_INPUTS", "RELEVO_OUTPUTS", "RELEVO_BRANCHES"];
/// Nothing can exist under this.
const NOWHERE: &str = "/dev/null/";

/// The last part of a stand-in, which outlives `basename` and the like.
fn marker(list: &str) -> String {
    format!("{list}-is-too-long-to-pass")
}

fn stand_in(list: &str) -> String {
    format!("{NOWHERE}{}", marker(list))
}

/// The value of a list of paths. A name with a line break would read as two, so such a list cannot
/// be passed either.
pub fn one_a_line(list: &str, paths: &[String]) -> String {
    if paths.iter().any(|path| path.contains('\n')) {
        return stand_in(list);
    }
    paths.join("\n")
}

/// Replaces each list among these variables that is too long for a process.
pub fn replace_with_stand_ins(env: &mut BTreeMap<String, String>) {
    for list in LISTS {
        if let Some(value) = env.get_mut(list)
            && value.len() > LONGEST_VALUE
        {
            *value = stand_in(list);
        }
    }
}

/// The lists that one step does not get.
pub struct LongLists(Vec<&'static str>);

impl LongLists {
    /// `None` if the step gets every list whole.
    pub fn of(job: &Job) -> Option<Self> {
        let is_replaced = |list: &&str| job.env.get(*list) == Some(&stand_in(list));
        let lists: Vec<_> = LISTS.into_iter().filter(is_replaced).collect();
        if lists.is_empty() {
            return None;
        }
        Some(Self(lists))
    }

    /// Why the step must not start, if its command or one of its scripts names a list.
    pub fn named_by(&self, job: &Job, workspace: &Path) -> Option<String> {
        for script in Scripts::reached_from(job, workspace) {
            if let Some(list) = self.0.iter().find(|list| script.code.contains(*list)) {
                return Some(format!("{} reads {}", script.name, explain(list)));
            }
        }
        None
    }

    /// Why the step has failed, if `content` shows that it took a stand-in for the list. `source`
    /// is what the message calls that content.
    pub fn used_in(&self, source: &str, content: &[u8]) -> Option<String> {
        let text = String::from_utf8_lossy(content);
        for list in &self.0 {
            let mentions = text.matches(&marker(list)).count();
            // Printing the whole environment is no use of the list.
            let assignments = text.matches(&format!("{list}={}", stand_in(list))).count();
            if mentions > assignments {
                return Some(format!("{source} shows that it read {}", explain(list)));
            }
        }
        None
    }
}

fn explain(list: &str) -> String {
    format!(
        "{list}, and that list passes the system's limit of 120 KiB for a variable, \
        or has a name with a line break; \
         read it from the JSON in RELEVO_CARD_FILE"
    )
}
