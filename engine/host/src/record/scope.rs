//! What is recorded of one attempt.

use std::path::{Path, PathBuf};

use relevo_core::internal::{Allowance, Dossier, Plan, covers, fixed_part, join_path};
use relevo_core::{CardSpec, Error, Executor, Result};
use relevo_definitions::workspace::{BOARD_FOLDER, Workspace};
use relevo_record::{Ignore, Root};
use relevo_runner::site_of;
use relevo_walls::{Guard, real};
use serde::{Deserialize, Serialize};

/// How much of an attempt's doings is recorded.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// Its folder, its outputs and its `writes`.
    Everything,
    /// Only the files that it edits in place, so that those can be put back if it fails.
    InPlace,
}

/// `None` if nothing is recorded.
pub fn extent_of(card: &Dossier, plan: &Plan) -> Option<Extent> {
    let by_default = match card.status.executor {
        _ if plan.closing => return None,
        Executor::Agent(_) => true,
        Executor::Command => false,
        _ => return None,
    };
    if plan.fields.record.unwrap_or(by_default) {
        return Some(Extent::Everything);
    }
    let edits_in_place = plan.worktree.is_none() && !in_place(&plan.fields).is_empty();
    edits_in_place.then_some(Extent::InPlace)
}

/// The paths that are both inputs and outputs of a card, from its folder.
pub fn in_place(fields: &CardSpec) -> Vec<String> {
    let mut paths = Vec::new();
    for input in fields.inputs.iter().chain(fields.env.get("RELEVO_ITEM")) {
        let input = join_path(None, input);
        for output in &fields.outputs {
            let output = join_path(None, output);
            if covers(&input, &output) {
                paths.push(output);
            } else if covers(&output, &input) {
                paths.push(input.clone());
            }
        }
    }
    paths
}

/// The roots to look at. Where two overlap, both give a file the same recorded path.
pub fn roots_of(workspace: &Workspace, plan: &Plan, extent: Extent, ignore: &Ignore) -> Vec<Root> {
    let site = site_of(plan);
    let declared = match extent {
        Extent::InPlace => in_place(&plan.fields),
        Extent::Everything => {
            let granted = plan
                .confinement
                .grants
                .iter()
                .filter_map(|grant| match grant {
                    Allowance::Write(path) => Some(path.clone()),
                    _ => None,
                });
            let mut declared = vec![".".to_owned()];
            declared.extend(granted.chain(site.outputs.clone()));
            declared
        }
    };
    let guard = Guard::new(site);
    let mut roots: Vec<Root> = Vec::new();
    for path in &declared {
        let named = guard.site().expand(path);
        let target = real(&named);
        let is_pattern = named != guard.site().folder.join(path) && fixed_part(path) != path;
        let root = Root {
            path: recorded(workspace, &target),
            pattern: is_pattern.then(|| {
                path[fixed_part(path).len()..]
                    .trim_start_matches('/')
                    .to_owned()
            }),
        };
        let is_seen_already = roots
            .iter()
            .any(|outer| includes(workspace, outer, &root, ignore));
        // Only a link can lead out of the walls, and asking them takes a walk through the folder.
        let is_out_of_reach =
            || named.canonicalize().is_ok_and(|found| found != named) && guard.hides(&named);
        if !is_seen_already && !is_device_path(&target) && !is_out_of_reach() {
            roots.push(root);
        }
    }
    roots
}

/// The built-in rules, with those of the settings.
pub fn ignore_rules(workspace: &Workspace) -> Result<Ignore> {
    let settings = workspace.settings.current();
    let mut private = workspace.files_with_keys(&settings);
    private.push(workspace.store.clone());
    private.extend(relevo_walls::credentials_in_home());
    // The mirror writes these notes all the time, and makes them again from the log.
    if settings.mirror {
        private.push(BOARD_FOLDER.into());
    }
    let as_recorded = |path: PathBuf| recorded(workspace, &real(&workspace.root.join(path)));
    let private = private.into_iter().map(as_recorded).collect();
    Ignore::new(&settings.record.ignore, private).map_err(|error| Error::invalid(error.to_string()))
}

/// People keep folders within `/dev/shm` to have them in memory, and those are no devices. It does
/// count as one itself, since all programs share it.
fn is_device_path(path: &Path) -> bool {
    let is_in_memory = path
        .parent()
        .is_some_and(|folder| folder.starts_with("/dev/shm"));
    path.starts_with("/dev") && !is_in_memory
}

fn includes(workspace: &Workspace, outer: &Root, inner: &Root, ignore: &Ignore) -> bool {
    let is_under =
        inner.path.starts_with(&outer.path) && inner.path.is_absolute() == outer.path.is_absolute();
    outer == inner
        || (is_under
            && outer.pattern.is_none()
            && !ignore.hides(&workspace.root, &outer.path, &inner.path))
}

fn recorded(workspace: &Workspace, real: &Path) -> PathBuf {
    real.strip_prefix(&workspace.root)
        .unwrap_or(real)
        .to_owned()
}
