//! Filling a private home.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::login::Login;
use super::sections::{FOR_BUILDS, Section, Treatment};

/// A file that a harness wants in the private home.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HomeFile {
    /// From the home.
    pub path: PathBuf,
    /// Its text.
    pub content: String,
}

/// What a private home is made from.
pub struct Sources<'a> {
    pub owners_home: &'a Path,
    pub clients: &'a [Section],
    pub files: &'a [HomeFile],
    pub caches: &'a Path,
    pub sessions: &'a Path,
}

/// A private home that is ready.
pub struct Home {
    path: PathBuf,
    logins: Vec<Login>,
    /// The folders outside it to which its links lead, and which must be writable.
    pub writable: Vec<PathBuf>,
    /// Its folders that show the rest of one of the owner's, each with that folder.
    mirrors: BTreeMap<PathBuf, PathBuf>,
}

impl Home {
    /// Fills the empty folder `path`, and points the variables in `env` at it.
    pub fn furnish(
        path: PathBuf,
        sources: &Sources,
        env: &mut BTreeMap<String, String>,
    ) -> io::Result<Self> {
        let mut home = Self {
            mirrors: [(path.clone(), sources.owners_home.to_owned())].into(),
            path,
            logins: Vec::new(),
            writable: Vec::new(),
        };
        let sections = FOR_BUILDS.iter().chain(sources.clients);
        let owners_env = env.clone();
        for section in sections {
            home.add_section(
                section,
                &section.source(sources.owners_home, &owners_env),
                sources,
            )?;
            if let Some(value) = section.variable.and_then(|name| env.get_mut(name)) {
                *value = home.path.join(section.base).to_string_lossy().into_owned();
            }
        }
        for file in sources.files {
            let path = home.path.join(&file.path);
            // It takes the place of any copy of the owner's, which may be read-only.
            if path.exists() {
                fs::remove_file(&path)?;
            }
            fs::write(path, &file.content)?;
        }
        for (folder, source) in &home.mirrors {
            link_matches(source, "*", folder)?;
        }
        env.insert("HOME".to_owned(), home.path.to_string_lossy().into_owned());
        Ok(home)
    }

    /// The names that the process has made at the top, apart from the hidden ones that tools make.
    pub fn strays(&self) -> Vec<String> {
        // A home that cannot be listed has nothing to tell of.
        let entries = self.path.read_dir().into_iter().flatten().flatten();
        let made = entries.filter(|entry| {
            !entry.path().is_symlink() && !self.mirrors.contains_key(&entry.path())
        });
        let names = made.map(|entry| entry.file_name().to_string_lossy().into_owned());
        names.filter(|name| !name.starts_with('.')).collect()
    }

    /// Carries a refreshed login to the owner's file, or from it.
    pub fn reconcile_logins(&mut self) -> io::Result<()> {
        self.logins.iter_mut().try_for_each(Login::reconcile)
    }

    fn add_section(
        &mut self,
        section: &Section,
        source: &Path,
        sources: &Sources,
    ) -> io::Result<()> {
        let base = self.path.join(section.base);
        for (name, treatment) in section.entries {
            // To join an empty name would add a slash, which a link cannot end in.
            let private: PathBuf = base.join(name).components().collect();
            let owners = source.join(name);
            self.make_parents(&private, &base, source, sources.owners_home)?;
            self.add_entry(&private, owners, *treatment, sources)?;
        }
        Ok(())
    }

    /// Each folder that is made on the way shows the rest of the owner's folder in that place.
    fn make_parents(
        &mut self,
        private: &Path,
        base: &Path,
        source: &Path,
        owners_home: &Path,
    ) -> io::Result<()> {
        let missing: Vec<_> = private
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists())
            .collect();
        for folder in missing.into_iter().rev() {
            let owners = match folder.strip_prefix(base) {
                Ok(inside) => source.join(inside),
                Err(_) => owners_home.join(folder.strip_prefix(&self.path).unwrap_or(folder)),
            };
            fs::create_dir(folder)?;
            self.mirrors.insert(folder.to_owned(), owners);
        }
        Ok(())
    }

    fn add_entry(
        &mut self,
        private: &Path,
        owners: PathBuf,
        treatment: Treatment,
        sources: &Sources,
    ) -> io::Result<()> {
        match treatment {
            Treatment::Fresh => fs::create_dir_all(private),
            Treatment::Linked => {
                let pattern = private.file_name().unwrap_or_default().to_string_lossy();
                let source = owners.parent().unwrap_or(&owners);
                link_matches(source, &pattern, private.parent().unwrap_or(private))
            }
            Treatment::Copied if owners.is_file() => fs::copy(owners, private).map(drop),
            Treatment::Copied => Ok(()),
            Treatment::Login => {
                self.logins.push(Login::copy(owners, private)?);
                Ok(())
            }
            Treatment::Cache => self.link_to_lasting(private, sources.caches),
            Treatment::Sessions => self.link_to_lasting(private, sources.sessions),
            Treatment::Shared => {
                // The mirror of its folder links to it.
                if owners.exists() {
                    self.writable.push(owners);
                }
                Ok(())
            }
        }
    }

    /// All of them lie directly in `lasting`, so making one follows no link that an agent left there.
    fn link_to_lasting(&mut self, private: &Path, lasting: &Path) -> io::Result<()> {
        if !self.writable.iter().any(|folder| folder == lasting) {
            fs::create_dir_all(lasting)?;
            self.writable.push(lasting.to_owned());
        }
        let name = private.strip_prefix(&self.path).unwrap_or(private);
        let name = name.to_string_lossy().replace('/', "-");
        let folder = lasting.join(name.trim_start_matches('.'));
        unless_present(fs::create_dir(&folder))?;
        symlink(folder, private)
    }
}

/// Links what `source` has under a name, or under each name that ends as `*END` does.
fn link_matches(source: &Path, pattern: &str, folder: &Path) -> io::Result<()> {
    let Some(ending) = pattern.strip_prefix('*') else {
        let target = source.join(pattern);
        if !target.exists() {
            return Ok(());
        }
        return unless_present(symlink(target, folder.join(pattern)));
    };
    // Most of these folders do not exist in any one home.
    for entry in source.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name.as_encoded_bytes().ends_with(ending.as_bytes()) {
            unless_present(symlink(entry.path(), folder.join(name)))?;
        }
    }
    Ok(())
}

fn unless_present(made: io::Result<()>) -> io::Result<()> {
    match made {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}
