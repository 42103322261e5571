//! Where a card with a worktree of its own works.

use relevo_core::internal::{CardSpec, Dossier, Worktree, join_path, rebased};
use relevo_definitions::workspace::Workspace;

/// The worktree, and the card's folder inside it. It may not have been made yet.
pub fn worktree_of(
    workspace: &Workspace,
    card: &Dossier,
    fields: &CardSpec,
) -> Option<(Worktree, String)> {
    fields.isolation.as_ref()?;
    let source = workspace
        .root
        .join(fields.dir.as_deref().unwrap_or_default());
    let source = source.canonicalize().unwrap_or(source);
    let top = source
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&source);
    let path = workspace
        .store
        .join("worktrees")
        .join(card.status.id.to_string());
    let mut inside = path.join(source.strip_prefix(top).unwrap_or(top));
    if path.exists() && !inside.exists() {
        // The workspace may have been renamed within the repository since the card's branch began.
        let former = workspace.former_roots().into_iter().find_map(|root| {
            let source = rebased(&source, &workspace.root, &root);
            let folder = path.join(source.strip_prefix(top).ok()?);
            folder.exists().then_some(folder)
        });
        inside = former.unwrap_or(inside);
    }
    // The end of the uuid keeps apart two boards that share a repository.
    let mut branch = format!(
        "relevo/{}-{}",
        card.status.id,
        &card.uuid.simple().to_string()[26..]
    );
    // A copy of the workspace has the same uuids, and shares a repository that was not copied with it.
    if !top.starts_with(&workspace.root)
        && let Some(mark) = workspace.copy_mark()
    {
        branch = format!("{branch}-{mark}");
    }
    let dir = join_path(
        None,
        &inside
            .strip_prefix(&workspace.root)
            .unwrap_or(&inside)
            .to_string_lossy(),
    );
    Some((
        Worktree {
            source,
            path,
            branch,
        },
        dir,
    ))
}

/// The card's fields, with `dir` where its files really are by now.
pub fn as_placed(workspace: &Workspace, card: &Dossier) -> CardSpec {
    let made = worktree_of(workspace, card, &card.fields).filter(|(tree, _)| tree.path.exists());
    CardSpec {
        dir: made.map(|(_, dir)| dir).or_else(|| card.fields.dir.clone()),
        ..card.fields.clone()
    }
}
