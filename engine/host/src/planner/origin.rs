//! The commits that a card's own worktree goes on from.

use relevo_core::internal::{Dossier, Origin, Source, Worktree};
use relevo_core::{Change, Result};
use relevo_definitions::workspace::Workspace;
use relevo_runner::repository_of;

use super::kin::Kin;
use super::worktree::own_tree;

/// For the card's latest attempt, which works in `tree`.
pub(super) fn origin_of(
    workspace: &Workspace,
    card: &Dossier,
    tree: &Worktree,
    kin: &Kin,
) -> Origin {
    let repository = repository_of(&tree.source);
    let shares_repository = |other: &&Dossier| {
        own_tree(workspace, other).is_some_and(|theirs| repository_of(&theirs.source) == repository)
    };
    let earlier: Vec<_> = kin.earlier().filter(shares_repository).collect();
    let children: Vec<_> = kin.under.iter().filter(shares_repository).collect();
    let handed_files = earlier
        .iter()
        .chain(&children)
        .flat_map(|other| other.files_on_branch());

    let fields = card.claimed_fields();
    let work = card.work();
    let mut since_done = card
        .changes()
        .rev()
        .take_while(|change| !matches!(change, Change::Completed { .. }));
    Origin {
        base: fields.base.clone(),
        target: fields.merge.clone(),
        earlier_work: earlier
            .iter()
            .copied()
            .filter_map(commit_to_build_on)
            .collect(),
        childrens_work: children
            .iter()
            .copied()
            .filter_map(commit_to_build_on)
            .collect(),
        handed_files: handed_files.cloned().collect(),
        earlier_base: work.and_then(|work| work.base).map(str::to_owned),
        catches_up: since_done.any(|change| matches!(change, Change::Queued { .. })),
        merged_work: work
            .filter(|_| card.merge().is_some())
            .map(|work| work.commit.to_owned()),
    }
}

/// The plan that the card's task is from, by its path from the top of the repository, if it lies there.
pub(super) fn plan_in_repository(
    engine: &impl Source,
    workspace: &Workspace,
    card: &Dossier,
    tree: &Worktree,
) -> Result<Option<String>> {
    let id = card.status.id;
    let above = engine.dossiers_of(engine.look(move |state| state.ancestors(id).collect())?)?;
    let plan = above
        .iter()
        .find_map(|run| run.fields.tasks.as_ref())
        .map(|plan| workspace.root.join(plan));
    Ok(plan.and_then(|plan| {
        Some(
            plan.strip_prefix(repository_of(&tree.source))
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }))
}

/// Once work is merged its own branch may be removed, and building on that would merge it twice.
fn commit_to_build_on(card: &Dossier) -> Option<String> {
    let merged = card.merge().map(|merge| merge.commit);
    merged
        .or(card.work().map(|work| work.commit))
        .map(str::to_owned)
}
