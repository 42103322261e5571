//! The plan of a card in the merge queue.
//!
//! Such a card has hardly any fields. It checks the merged result as the card whose work that is
//! would, in a worktree that belongs to the branch's queue.

use relevo_core::internal::{Dossier, Landing, Origin, Purpose, Source, Worktree};
use relevo_core::{CardSpec, Error, Result};
use relevo_definitions::workspace::Workspace;
use relevo_runner::repository_of;

use super::worktree::{move_into, source_of};

/// How the name of a queue's worktree begins.
pub const QUEUE_TREE: &str = "queue-";

/// The card whose work a card of the queue merges or reverts. For any other card it is `None`.
pub fn card_behind_merge(engine: &impl Source, card: &Dossier) -> Result<Option<Dossier>> {
    let Some(id) = card.fields.merges else {
        return Ok(None);
    };
    // A revert can be reverted in its turn.
    let merged = engine.dossier(id.into())?;
    Ok(Some(card_behind_merge(engine, &merged)?.unwrap_or(merged)))
}

/// Gives `fields` what the check needs, and returns the tree in which the merge is made.
pub(super) fn take_up_merge(
    engine: &impl Source,
    workspace: &Workspace,
    card: &Dossier,
    fields: &mut CardSpec,
) -> Result<Option<Worktree>> {
    let (Some(id), Some(author)) = (fields.merges, card_behind_merge(engine, card)?) else {
        return Ok(None);
    };
    let landing = landing_of(card, &engine.dossier(id.into())?)?;

    let theirs = author.claimed_fields().clone();
    let source = source_of(workspace, &theirs);
    // Two boards may share a repository, and one board may work in several.
    let identity = (&workspace.store, repository_of(&source), &fields.merge);
    let name = format!(
        "{QUEUE_TREE}{:.8}",
        blake3::hash(format!("{identity:?}").as_bytes()).to_hex()
    );
    let tree = Worktree {
        source,
        path: workspace.store.join("worktrees").join(&name),
        branch: format!("relevo/{name}/work"),
        purpose: Purpose::Merge(landing),
        origin: Origin {
            base: theirs.base,
            target: fields.merge.clone(),
            ..Origin::default()
        },
        ..Worktree::default()
    };

    // These are all that `check` can see or is held to.
    fields.check = theirs.check;
    fields.env = theirs.env;
    fields.secrets = theirs.secrets;
    fields.inputs = theirs.inputs;
    fields.outputs = theirs.outputs;
    fields.writes = theirs.writes;
    fields.reads = theirs.reads;
    fields.timeout = theirs.timeout;
    fields.confine = theirs.confine;
    move_into(workspace, &tree, fields);
    Ok(Some(tree))
}

fn landing_of(card: &Dossier, merged: &Dossier) -> Result<Landing> {
    let id = merged.status.id;
    let title = &merged.fields.title;
    let reverts = card.fields.reverts;

    let (commit, text) = if reverts {
        let merges = merged.merges();
        // An earlier attempt of this very card may have got as far as reverting the last.
        let merge = merges
            .iter()
            .rfind(|merge| !merge.is_reverted)
            .or(merges.last());
        let commit = merge.map(|merge| merge.commit);
        (
            commit,
            format!(
                "Revert \"{title}\"\n\nThis reverts commit {}.",
                commit.unwrap_or_default()
            ),
        )
    } else {
        let (summary, _outputs) = merged.result().unwrap_or_default();
        (
            merged.work().map(|work| work.commit),
            format!("{title}\n\n{}", summary.unwrap_or_default()),
        )
    };
    let commit = commit
        .ok_or_else(|| Error::refused(format!("card {id} has no commit for the merge queue")))?;

    let text = text.replace('\0', "");
    let message = format!(
        "{}\n\nRelevo-Card: {id}\nRelevo-Merge: {}",
        text.trim(),
        card.uuid
    );
    Ok(Landing {
        commit: commit.to_owned(),
        reverts,
        message,
    })
}
