//! Which harnesses a remote worker offers to its servers.

use relevo_core::Result;
use relevo_definitions::workspace::Workspace;
use relevo_harness::{Style, anchored};

/// The harnesses that were named, each checked against the settings. If none were named, those of
/// the setting `harness` that are installed on this machine.
pub fn choose(workspace: &Workspace, named: &[String]) -> Result<Vec<String>> {
    let settings = workspace.settings.current();
    let is_installed = |name: &&String| {
        // A name that the settings do not define is no harness that this machine can run.
        let Ok(harness) = settings.harness_named(name) else {
            return false;
        };
        // A bare model is reached over HTTP, and needs no program.
        harness.kind().style() == Style::BareModel
            || which::which(&anchored(&workspace.root, &harness.command)[0]).is_ok()
    };
    let wanted: Vec<_> = if named.is_empty() {
        settings.harness.iter().filter(is_installed).collect()
    } else {
        named.iter().collect()
    };
    let mut offered = Vec::new();
    for name in wanted {
        let name = settings.harness_spelled_right(name);
        settings.harness_named(&name)?;
        offered.push(name);
    }
    Ok(offered)
}
