//! What the record leaves out.
//!
//! It does not read `.gitignore`. What git ignores is just what git cannot bring back, and an agent
//! can write that file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

/// Relevo's store and drafts, and what changes by itself. These are not even named as left out.
const UNSEEN: [&str; 3] = [".relevo", ".git", ".DS_Store"];
const OWN_DRAFTS: &str = ".relevo-";

/// Folders that are generated, wherever they are.
const GENERATED: [&str; 8] = [
    "node_modules",
    "__pycache__",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".tox",
    ".stversions",
];
/// A folder that holds one of these is a cache, a Python environment or CMake's output.
const MARKS_OF_GENERATED: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
/// A vault may keep notes under these names, so they count only beside a project's manifest.
const BUILD_FOLDERS: [&str; 4] = ["target", "build", ".build", "dist"];
const MANIFESTS: [&str; 8] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "Package.swift",
    "Makefile",
];

/// The built-in rules, with the owner's.
#[derive(Default)]
pub struct Ignore {
    /// Matched against a name alone.
    names: GlobSet,
    /// Matched against a path as it is recorded.
    paths: GlobSet,
    /// Paths as they are recorded.
    private: Vec<PathBuf>,
}

impl Ignore {
    /// A pattern with a slash inside it starts from the workspace. Any other matches a name at any
    /// depth. `private` are files and folders that must never be read.
    pub fn new(patterns: &[String], private: Vec<PathBuf>) -> Result<Self, globset::Error> {
        let mut names = GlobSet::builder();
        let mut paths = GlobSet::builder();
        for pattern in patterns {
            let pattern = pattern.trim_end_matches('/');
            let set = if pattern.contains('/') {
                &mut paths
            } else {
                &mut names
            };
            let pattern = pattern.trim_start_matches("./");
            set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
        }
        Ok(Self {
            names: names.build()?,
            paths: paths.build()?,
            private,
        })
    }

    /// Whether the owner's rules or the keys rule out this entry of a folder, which is given as it is
    /// recorded.
    pub fn rules_out(&self, folder: &Path, name: &OsStr) -> bool {
        let is_this = |path: &PathBuf| {
            path.as_os_str()
                .as_encoded_bytes()
                .ends_with(name.as_encoded_bytes())
                && *path == folder.join(name)
        };
        self.private.iter().any(is_this)
            || (!self.names.is_empty() && self.names.is_match(name))
            || (!self.paths.is_empty() && self.paths.is_match(folder.join(name)))
    }

    /// Whether a look at `top` would pass over `inner`, which lies under it. Both are given as they
    /// are recorded.
    pub fn hides(&self, workspace: &Path, top: &Path, inner: &Path) -> bool {
        let mut way = inner.ancestors().take_while(|path| *path != top);
        way.any(|path| {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                return false;
            };
            is_unseen(name) || self.rules_out(folder, name) || is_generated(&workspace.join(path))
        })
    }
}

pub fn is_unseen(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    bytes.starts_with(b".")
        && (bytes.starts_with(OWN_DRAFTS.as_bytes()) || UNSEEN.iter().any(|unseen| name == *unseen))
}

/// Whether a build or a package manager made this folder.
pub fn is_generated(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    let is_named = |names: &[&str]| names.iter().any(|known| name == *known);
    let has_manifest_beside = || {
        MANIFESTS
            .iter()
            .any(|file| folder.with_file_name(file).exists())
    };
    is_named(&GENERATED)
        || (is_named(&BUILD_FOLDERS) && has_manifest_beside())
        || MARKS_OF_GENERATED
            .iter()
            .any(|mark| folder.join(mark).exists())
}
