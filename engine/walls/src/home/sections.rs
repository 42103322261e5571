//! How a part of the owner's home appears in a private one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What a private home has in the place of one path of the owner's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    /// An empty folder, which holds nothing of the owner's but what other entries name.
    Fresh,
    /// A link to the owner's, which can only be read. A name may begin with `*`.
    Linked,
    /// A copy, whose changes are thrown away.
    Copied,
    /// A copy that is kept in step with the owner's file, both ways. Other clients cannot read it.
    Login,
    /// A folder that lasts from one of the agent's attempts to the next.
    Cache,
    /// A folder that is kept with the attempt's log.
    Sessions,
    /// The owner's own, writable.
    Shared,
}

/// Entries that start from one folder of the home.
#[derive(Clone, Copy, Debug)]
pub struct Section {
    /// That folder, from the home.
    pub base: &'static str,
    /// The variable with which the owner may have moved it.
    pub variable: Option<&'static str>,
    /// Paths from `base`, each folder before what is in it.
    pub entries: &'static [(&'static str, Treatment)],
}

impl Section {
    /// Where the owner has this section's folder.
    pub(super) fn source(&self, home: &Path, env: &BTreeMap<String, String>) -> PathBuf {
        match self.variable.and_then(|name| env.get(name)) {
            Some(moved) if Path::new(moved).is_absolute() => moved.into(),
            _ => home.join(self.base),
        }
    }
}

/// The owner's files that hold the logins of a client with these sections.
pub fn logins_in(
    sections: &[Section],
    home: &Path,
    env: &BTreeMap<String, String>,
) -> Vec<PathBuf> {
    let mut logins = Vec::new();
    for section in sections {
        for (path, treatment) in section.entries {
            if *treatment == Treatment::Login {
                logins.push(section.source(home, env).join(path));
            }
        }
    }
    logins
}

/// What every private home has. Packages are cached apart from the owner's, since the owner's own
/// builds would run whatever an agent had put there.
pub(super) const FOR_BUILDS: &[Section] = &[
    Section {
        base: "",
        variable: None,
        entries: &[
            (".npm", Treatment::Cache),
            (".yarn/berry", Treatment::Cache),
            (".bun/install/cache", Treatment::Cache),
            (".m2/repository", Treatment::Cache),
            (".gradle", Treatment::Cache),
            (".nuget/packages", Treatment::Cache),
            ("go/pkg", Treatment::Cache),
            ("Library/Caches", Treatment::Cache),
            ("Library/pnpm/store", Treatment::Cache),
        ],
    },
    Section {
        base: ".cargo",
        variable: Some("CARGO_HOME"),
        entries: &[
            ("", Treatment::Fresh),
            ("bin", Treatment::Linked),
            ("env", Treatment::Linked),
            ("config", Treatment::Linked),
            ("config.toml", Treatment::Linked),
            ("registry", Treatment::Cache),
            ("git", Treatment::Cache),
        ],
    },
    Section {
        base: ".cache",
        variable: Some("XDG_CACHE_HOME"),
        entries: &[("", Treatment::Cache)],
    },
    Section {
        base: ".local/state",
        variable: Some("XDG_STATE_HOME"),
        entries: &[("", Treatment::Fresh)],
    },
    Section {
        base: ".local/share",
        variable: Some("XDG_DATA_HOME"),
        entries: &[("pnpm/store", Treatment::Cache)],
    },
    Section {
        base: ".config",
        variable: Some("XDG_CONFIG_HOME"),
        // Many tools note here when they last looked for an update.
        entries: &[("configstore", Treatment::Fresh)],
    },
];
