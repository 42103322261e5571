//! A confined attempt can never give a child more than it has itself.

use std::path::Path;

use relevo_core::internal::{Allowance, join_path};
use relevo_core::{CardSpec, Error, Result};
use relevo_walls::{Access, Guard};

/// Refuses what the parent could not do itself, and passes on what the parent was kept from. Call it
/// before the child's profile or flow is applied: what those say is the owner's word.
///
/// `parent` is the parent's card, and `guard` holds its walls.
pub fn hold_to_parent(child: &mut CardSpec, parent: &CardSpec, guard: &Guard) -> Result<()> {
    if guard.site().confinement.steps.is_empty() {
        return Ok(());
    }
    if child.record == Some(false) {
        return Err(Error::refused(
            "a confined card cannot add one that is not recorded",
        ));
    }
    if child.confine == Some(false) {
        return Err(Error::refused(
            "a confined card cannot add one that is not confined",
        ));
    }
    // An agent can add only what its `spawns` name. A command could add anything.
    if parent.agent.is_none() {
        child.confine = Some(true);
    }
    if child.dir.is_none() {
        child.dir = parent.dir.clone();
    }
    if child.merge.is_some() {
        return Err(Error::refused(
            "a confined card cannot add one that moves a branch with `merge`",
        ));
    }
    // A worktree is another place than the folder that it was made from, and gives a branch.
    if child.isolation.is_some() && parent.isolation.is_none() {
        require(guard, ".", Access::Write)?;
    }
    let own_dir = other_folder(child, parent, guard)?;
    let from_parent = |path: &str| match &own_dir {
        Some(dir) if !path.starts_with('~') => join_path(Some(dir), path),
        _ => path.to_owned(),
    };
    for path in child.writes.iter().chain(&child.outputs) {
        require(guard, &from_parent(path), Access::Write)?;
    }
    let widening = child.reads.iter().filter(|path| !path.starts_with('!'));
    for path in widening.chain(&child.inputs).chain(&child.body_file) {
        require(guard, &from_parent(path), Access::Protected)?;
    }
    inherit_reads(child, guard, own_dir.is_some());
    Ok(())
}

/// The child's folder as an absolute path, if it is not the parent's.
fn other_folder(child: &CardSpec, parent: &CardSpec, guard: &Guard) -> Result<Option<String>> {
    if child.dir == parent.dir {
        return Ok(None);
    }
    let dir = child.dir.as_deref().unwrap_or_default();
    let site = guard.site();
    let whole = if dir.starts_with('~') {
        site.expand(dir)
    } else {
        site.workspace.join(dir)
    };
    let whole = whole.to_string_lossy().into_owned();
    require(guard, &whole, Access::Write)?;
    Ok(Some(whole))
}

fn require(guard: &Guard, path: &str, needed: Access) -> Result<()> {
    if guard.walls().access_to(&guard.site().expand(path)) >= needed {
        return Ok(());
    }
    let (verb, field) = if needed == Access::Write {
        ("write", "writes")
    } else {
        ("read", "reads")
    };
    let message =
        format!("a card cannot let a child {verb} {path}, which it may not {verb} itself");
    Err(Error::refused(message).with_hint(format!(
        "the owner can name it in the `{field}` of the card that adds this one"
    )))
}

fn inherit_reads(child: &mut CardSpec, guard: &Guard, has_other_folder: bool) {
    let site = guard.site();
    let for_child = |path: &str| {
        if has_other_folder && !Path::new(path).is_absolute() {
            return site.expand(path).to_string_lossy().into_owned();
        }
        path.to_owned()
    };
    for grant in &site.confinement.grants {
        let entry = match grant {
            Allowance::Read(path) => for_child(path),
            Allowance::Hide(path) => format!("!{}", for_child(path)),
            Allowance::Write(_) => continue,
        };
        if !child.reads.contains(&entry) {
            child.reads.push(entry);
        }
    }
}
