//! Where a card with a worktree of its own works.
//!
//! The worktree is a checkout of the whole repository, inside the store. The card works in the
//! folder of that checkout which corresponds to its own `dir`.

use std::path::{Path, PathBuf};

use relevo_core::CardSpec;
use relevo_core::internal::{Dossier, Worktree, join_path, rebased};
use relevo_definitions::workspace::Workspace;

/// How many hex digits from the end of a card's uuid go into the name of its branch.
const UUID_DIGITS: usize = 6;

/// A card's worktree, which may not have been made yet.
pub(super) struct Placement {
    pub worktree: Worktree,
    /// The card's folder inside it, from the workspace.
    pub dir: String,
}

/// The card's fields, with `dir` where its files really are by now.
pub fn as_placed(workspace: &Workspace, card: &Dossier) -> CardSpec {
    let mut fields = card.fields.clone();
    if let Some(placement) = placement(workspace, card, &card.fields)
        && placement.worktree.path.exists()
    {
        fields.dir = Some(placement.dir);
    }
    fields
}

/// `None` unless `fields` ask for `isolation`.
pub(super) fn placement(
    workspace: &Workspace,
    card: &Dossier,
    fields: &CardSpec,
) -> Option<Placement> {
    fields.isolation.as_ref()?;
    let source = workspace
        .root
        .join(fields.dir.as_deref().unwrap_or_default());
    // If the folder is missing or in no repository, making the worktree reports that.
    let source = source.canonicalize().unwrap_or(source);
    let repository = source
        .ancestors()
        .find(|folder| is_checkout(folder))
        .unwrap_or(&source);
    let path = workspace
        .store
        .join("worktrees")
        .join(card.status.id.to_string());
    let branch = branch_name(workspace, card, repository);
    let folder = folder_in_checkout(workspace, &source, repository, &path);
    let from_workspace = folder.strip_prefix(&workspace.root).unwrap_or(&folder);
    Some(Placement {
        dir: join_path(None, &from_workspace.to_string_lossy()),
        worktree: Worktree {
            source,
            path,
            branch,
        },
    })
}

/// The folder that is to `checkout` what `source` is to `repository`.
fn folder_in_checkout(
    workspace: &Workspace,
    source: &Path,
    repository: &Path,
    checkout: &Path,
) -> PathBuf {
    let folder = checkout.join(source.strip_prefix(repository).unwrap_or(repository));
    if !checkout.exists() || folder.exists() {
        return folder;
    }
    // The workspace may have been renamed within the repository since the card's branch began.
    for former_root in workspace.former_roots() {
        let former_source = rebased(source, &workspace.root, &former_root);
        if let Ok(relative) = former_source.strip_prefix(repository)
            && checkout.join(relative).exists()
        {
            return checkout.join(relative);
        }
    }
    folder
}

/// An empty `.git` is only a stand-in, which keeps a running agent from making a repository there.
pub fn is_checkout(folder: &Path) -> bool {
    let entry = folder.join(".git");
    entry.is_file() || entry.join("HEAD").exists()
}

/// The branch has a folder to itself, since that is what the walls can make writable.
fn branch_name(workspace: &Workspace, card: &Dossier, repository: &Path) -> String {
    // The end of the uuid keeps apart two boards that share a repository.
    let uuid = card.uuid.simple().to_string();
    let branch = format!(
        "relevo/{}-{}",
        card.status.id,
        &uuid[uuid.len() - UUID_DIGITS..]
    );
    // A copy of the workspace has the same uuids, and shares a repository that lies outside it.
    if !repository.starts_with(&workspace.root)
        && let Some(mark) = workspace.copy_mark()
    {
        return format!("{branch}-{mark}/work");
    }
    format!("{branch}/work")
}
