//! Building the walls of one attempt, step by step.

use std::path::{Path, PathBuf};

use relevo_core::internal::{Allowance, Confinement, Plan, Worktree, fixed_part, is_glob};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{git, known};
use crate::links::real;
use crate::table::{Access, Shape, Walls};

/// How deep in the card's folder other projects are looked for.
const DEPTH_OF_PROJECTS: usize = 3;

/// All that decides the walls of an attempt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// The folder that the workspace's own paths start from.
    pub workspace: PathBuf,
    /// The folder that the card's paths start from.
    pub folder: PathBuf,
    /// The owner's real home.
    pub home: Option<PathBuf>,
    /// The card's declared outputs.
    pub outputs: Vec<String>,
    /// The worktree that `folder` lies in, if the card has its own.
    pub worktree: Option<Worktree>,
    /// What the workspace and the owner say.
    pub confinement: Confinement,
}

impl Site {
    /// `folder` is the plan's `dir` as the disk spells it.
    pub fn of(plan: &Plan, folder: &Path) -> Self {
        let added_earlier = &plan.said_earlier.outputs;
        Self {
            workspace: plan.workspace.clone(),
            folder: folder.to_owned(),
            home: std::env::home_dir(),
            outputs: [&plan.fields.outputs[..], added_earlier].concat(),
            worktree: plan.worktree.clone(),
            confinement: plan.confinement.clone(),
        }
    }

    /// The store, as an absolute path.
    pub fn store(&self) -> PathBuf {
        real(&self.workspace.join(&self.confinement.store))
    }

    /// The whole table. It looks at the disk, and changes nothing there.
    pub fn walls(&self) -> Walls {
        self.complete(Walls::default())
    }

    /// The table without what protects nested projects, which spares a walk through the folder. It
    /// may allow more than the real one, so it must hold no process.
    pub fn outline(&self) -> Walls {
        self.complete(Walls {
            is_outline: true,
            ..Walls::default()
        })
    }

    fn complete(&self, mut walls: Walls) -> Walls {
        walls.folder = real(&self.folder);
        walls.agents_folders = vec![real(&self.workspace), real(&self.folder)];
        self.hide_keys(&mut walls);
        self.open_own_part_of_store(&mut walls);
        self.protect_settings(&mut walls);
        self.open_folder(&mut walls);
        self.apply_grants(&mut walls);
        self.open_outputs(&mut walls);
        self.protect_checks(&mut walls);
        self.require_folder(&mut walls);
        self.require_hidden_from_git(&mut walls);
        if self.confinement.is_replay {
            self.close_all_but_workspace(&mut walls);
        }
        walls
    }

    fn hide_keys(&self, walls: &mut Walls) {
        walls.restrict(&self.store(), Access::Hidden, None);
        for path in &self.confinement.private {
            walls.restrict(&self.workspace.join(path), Access::Hidden, None);
        }
        for path in known::SYSTEM {
            walls.restrict(Path::new(path), Access::Hidden, None);
        }
        let Some(home) = &self.home else {
            return;
        };
        for path in known::CREDENTIALS {
            // A stand-in for `.ssh` is needed, but one for a file would trip the owner's programs.
            let shape = (*path == ".ssh/").then_some(Shape::Folder);
            walls.restrict(&home.join(path), Access::Hidden, shape);
        }
    }

    /// A worktree, and a remote worker's copy of the workspace, lie in the hidden store.
    fn open_own_part_of_store(&self, walls: &mut Walls) {
        let workspace = real(&self.workspace);
        if workspace.starts_with(self.store()) {
            walls.rules.insert(workspace.clone(), Access::Read);
            for path in &self.confinement.private {
                walls.restrict(&workspace.join(path), Access::Hidden, None);
            }
        }
        if let Some(tree) = self.worktree_around_folder() {
            walls.rules.insert(tree, Access::Read);
        }
    }

    /// The card's own worktree, or the one whose work it reviews.
    fn worktree_around_folder(&self) -> Option<PathBuf> {
        let worktrees = self.store().join("worktrees");
        let named = self.folder.ancestors().find(|above| {
            let parent = above.parent().map(real);
            parent.as_ref() == Some(&worktrees)
        })?;
        Some(real(named))
    }

    fn protect_settings(&self, walls: &mut Walls) {
        for path in &self.confinement.protected {
            let whole = self.workspace.join(path);
            walls.protect(&whole, Some(shape_of(path)));
            walls.protect_targets_in(&whole);
        }
        let mut projects = vec![real(&self.workspace), walls.folder.clone()];
        projects.extend(self.worktree_around_folder());
        projects.dedup();
        for project in projects {
            for name in self.project_settings() {
                walls.protect(&project.join(name), Some(shape_of(name)));
            }
        }
        if let Some(home) = &self.home {
            for name in known::STARTUP_FILES {
                walls.protect(&home.join(name), None);
            }
        }
    }

    /// The names from which clients and editors load settings in a project's folder.
    fn project_settings(&self) -> Vec<&str> {
        let of_clients = self.confinement.project_settings.iter().map(String::as_str);
        of_clients
            .chain(known::EDITOR_SETTINGS.iter().copied())
            .collect()
    }

    fn open_folder(&self, walls: &mut Walls) {
        let top = self
            .worktree_around_folder()
            .unwrap_or_else(|| walls.folder.clone());
        let is_reached_by_link =
            walls.has_agents_link(&self.folder) && !walls.folder.starts_with(real(&self.workspace));
        if is_reached_by_link || walls.rule_for(&top) < Access::Read {
            return;
        }
        walls.rules.insert(top.clone(), Access::Write);
        protect_nested_projects(walls, &top, &self.project_settings());
        let only_reads = self.confinement.grants.iter().any(|grant| {
            matches!(grant, Allowance::Read(path) if real(&self.expand(path)) == walls.folder)
        });
        match &self.worktree {
            Some(tree) => git::open_worktree(walls, tree),
            None if only_reads => git::protect_checkout(walls, &top),
            None => git::open_enclosing(walls),
        }
    }

    fn apply_grants(&self, walls: &mut Walls) {
        let mut through_links = Vec::new();
        for grant in &self.confinement.grants {
            let (named, access) = match grant {
                Allowance::Write(path) => (path, Access::Write),
                Allowance::Read(path) => (path, Access::Read),
                Allowance::Hide(path) => (path, Access::Hidden),
            };
            let path = self.expand(named);
            if access < walls.access_to(&path) {
                walls.restrict(&path, access, None);
            } else if walls.has_agents_link(&path) {
                through_links.push((named, access));
            } else {
                self.widen(walls, named, access);
            }
        }
        for (named, access) in through_links {
            self.require_link_to_be_open(walls, named, access);
        }
    }

    fn widen(&self, walls: &mut Walls, named: &str, access: Access) {
        let target = real(&self.expand(named));
        let before = walls.rule_for(&target);
        if self.is_sealed(&target) {
            walls.obstacle = Some(format!(
                "{named} is in the store, which no agent can be given"
            ));
            return;
        }
        // It can be read already, and must not lose its protection from being an output.
        if access == Access::Read && before == Access::Protected {
            return;
        }
        if access == Access::Write && before != Access::Write {
            // Its own rule comes first, so that it does not undo what is found in there.
            walls.rules.insert(target.clone(), access);
            protect_nested_projects(walls, &target, &self.project_settings());
        }
        open_by_name(walls, target, access, named);
    }

    /// A grant through a link that an agent could have made opens nothing by itself.
    fn require_link_to_be_open(&self, walls: &mut Walls, named: &str, access: Access) {
        let path = self.expand(named);
        let needed = if access == Access::Write {
            access
        } else {
            Access::Protected
        };
        if walls.access_to(&path) < needed {
            walls.obstacle = Some(linked_away(named, &path, access));
        }
    }

    fn require_hidden_from_git(&self, walls: &mut Walls) {
        for grant in &self.confinement.grants {
            if let Allowance::Hide(named) = grant
                && !walls.is_outline
                && git::shows_in_history(walls, &real(&self.expand(named)))
            {
                walls.obstacle = Some(format!(
                    "{named} cannot be hidden, since git tracks it: the history would show it, and a \
                    commit would delete it; stop tracking it, or add the repository's `!.git/` to `reads`"
                ));
            }
        }
    }

    fn open_outputs(&self, walls: &mut Walls) {
        for output in &self.outputs {
            let path = self.expand(output);
            let target = real(&path);
            let is_linked_away = walls.has_agents_link(&path) && !target.starts_with(&walls.folder);
            match walls.rule_for(&target) {
                Access::Write => {}
                Access::Read if !is_linked_away => {
                    let is_folder = is_glob(output) || output.ends_with('/');
                    let shape = if is_folder {
                        Shape::Folder
                    } else {
                        Shape::File
                    };
                    walls.shapes.insert(target.clone(), shape);
                    walls.rules.insert(target, Access::Write);
                }
                _ if walls.has_agents_link(&path) => {
                    walls.obstacle = Some(linked_away(output, &path, Access::Write));
                }
                // A glob such as `*.md` may well match only what is writable.
                _ if is_glob(output) && target == walls.folder => {}
                _ => {
                    walls.obstacle = Some(format!(
                        "its output {output} is a file that agents may not write; \
                        to allow it, add `writes: [{output}]`"
                    ));
                }
            }
        }
    }

    /// A check runs within the same walls, so its script may be the very thing that is asked for.
    fn protect_checks(&self, walls: &mut Walls) {
        for script in &self.confinement.check_scripts {
            let path = self.workspace.join(script);
            let target = real(&path);
            let is_output = |output: &String| real(&self.expand(output)) == target;
            let is_granted = walls
                .granted
                .iter()
                .any(|granted| target.starts_with(granted));
            if !is_granted && !self.outputs.iter().any(is_output) {
                walls.protect(&path, None);
            }
        }
    }

    fn require_folder(&self, walls: &mut Walls) {
        let is_open = walls.rule_for(&walls.folder) == Access::Write
            || walls.folder.starts_with(real(&self.workspace));
        if !is_open && walls.has_agents_link(&self.folder) {
            walls.obstacle = Some(linked_away("its folder", &self.folder, Access::Write));
        }
    }

    fn close_all_but_workspace(&self, walls: &mut Walls) {
        let scratch = real(&self.workspace);
        for (path, access) in &mut walls.rules {
            if *access == Access::Write && !path.starts_with(&scratch) {
                *access = Access::Read;
            }
        }
    }

    fn is_sealed(&self, target: &Path) -> bool {
        let store = self.store();
        let workspace = real(&self.workspace);
        let is_workers_copy = workspace.starts_with(&store) && target.starts_with(&workspace);
        target.starts_with(&store)
            && !target.starts_with(store.join("worktrees"))
            && !is_workers_copy
    }

    /// The file or folder that a path of the card's stands for. A glob stands for its folder.
    pub fn expand(&self, named: &str) -> PathBuf {
        let is_pattern = is_glob(named) && !self.folder.join(named).exists();
        let named = if is_pattern { fixed_part(named) } else { named };
        match (Path::new(named).strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(named),
        }
    }
}

fn open_by_name(walls: &mut Walls, target: PathBuf, access: Access, named: &str) {
    if access == Access::Write {
        let is_file = target.extension().is_some() && shape_of(named) == Shape::File;
        let shape = if is_file && !is_glob(named) {
            Shape::File
        } else {
            Shape::Folder
        };
        walls.shapes.entry(target.clone()).or_insert(shape);
    }
    walls.granted.push(target.clone());
    walls.rules.insert(target, access);
}

/// Only what exists is protected down there: a stand-in in every folder would be no kindness.
fn protect_nested_projects(walls: &mut Walls, top: &Path, settings: &[&str]) {
    if walls.is_outline {
        return;
    }
    let mut entries = WalkDir::new(top)
        .min_depth(1)
        .max_depth(DEPTH_OF_PROJECTS)
        .into_iter();
    while let Some(entry) = entries.next() {
        // A folder that cannot be listed is out of the confined process's reach too.
        let Ok(entry) = entry else {
            continue;
        };
        let name = entry.file_name().to_string_lossy();
        let is_settings = |known: &&str| known.trim_end_matches('/') == name;
        if name == ".git" {
            git::protect_checkout(walls, entry.path().parent().unwrap_or(top));
        } else if name == ".relevo" {
            walls.restrict(entry.path(), Access::Hidden, None);
        } else if (name == "relevo.toml" && entry.depth() > 1) || settings.iter().any(is_settings) {
            walls.protect(entry.path(), None);
        }
        let is_left_out = name.starts_with('.') || known::BUILD_FOLDERS.contains(&&*name);
        if is_left_out && entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
    }
}

fn shape_of(named: &str) -> Shape {
    if named.ends_with('/') {
        Shape::Folder
    } else {
        Shape::File
    }
}

fn linked_away(what: &str, path: &Path, access: Access) -> String {
    let field = if access == Access::Write {
        "writes"
    } else {
        "reads"
    };
    let target = real(path);
    let target = target.display();
    format!(
        "{what} leads to {target} through a link that an agent could have made; \
        if the link is yours, add `{field}: [{target}]`"
    )
}
