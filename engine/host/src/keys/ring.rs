//! The owner's token and the named ones. Both files are read again whenever they have changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use relevo_core::internal::replace_private_file_durably;
use relevo_core::{Actor, Error, Result, Time};
use relevo_definitions::names::unknown;
use relevo_definitions::stamp::Stamp;
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};
use relevo_postgres::Database;
use relevo_protocol::tokens::{NamedToken, Scope, TokenRole};

use super::secret::{hash, new_secret};
use crate::caller::system_user;
use crate::locking::lock;

/// The rows of the two files in a shared board's database.
const OWNER_ROW: &str = "owner";
const NAMED_ROW: &str = "named";
/// A file with less in it has been cut short, and must not become an easy password.
const SHORTEST_SECRET: usize = 32;

type ByHash = BTreeMap<String, NamedToken>;

/// A board's tokens.
pub struct Keys {
    owner_file: PathBuf,
    named_file: PathBuf,
    owners_hash: Mutex<Cached<Option<blake3::Hash>>>,
    named: Mutex<Cached<ByHash>>,
    owner: OnceLock<Actor>,
    database: Option<Arc<Database>>,
}

/// What a file held when it had this stamp.
#[derive(Default)]
struct Cached<T> {
    stamp: Option<Stamp>,
    content: T,
}

/// Whose token it is.
pub struct Identified {
    pub actor: Actor,
    pub role: TokenRole,
    pub scope: Scope,
}

impl Keys {
    /// `database` is that of a shared board.
    pub fn of(workspace: &Workspace, database: Option<Arc<Database>>) -> Self {
        Self {
            owner_file: workspace.root.join(OWN_FOLDER).join("token"),
            named_file: workspace.store.join("tokens.json"),
            owners_hash: Mutex::default(),
            named: Mutex::default(),
            owner: OnceLock::new(),
            database,
        }
    }

    /// Makes the owner's token, unless there is one.
    pub fn make_owners(&self) -> Result<()> {
        if self.owners_secret().is_none() {
            write_private(&self.owner_file, &new_secret())?;
        }
        self.share()
    }

    /// Puts this server's files in the database of a shared board.
    pub fn share(&self) -> Result<()> {
        let Some(database) = &self.database else {
            return Ok(());
        };
        for (row, file) in self.files() {
            if file.exists() {
                let content =
                    fs::read_to_string(file).map_err(|error| Error::io("read", file, error))?;
                database.share_keys(row, &content)?;
            }
        }
        Ok(())
    }

    /// Brings this server's files up to date with the database's rows.
    pub fn take_shared(&self, rows: &BTreeMap<String, String>) -> Result<()> {
        let _turn = lock(&self.named);
        for (row, file) in self.files() {
            if let Some(content) = rows.get(row)
                && !fs::read_to_string(file).is_ok_and(|own| own == *content)
            {
                write_private(file, content)?;
            }
        }
        Ok(())
    }

    /// Whose secret this is, if it is valid.
    pub fn identify(&self, secret: &str) -> Option<Identified> {
        if self.is_owners(secret) {
            let actor = self
                .owner
                .get_or_init(|| system_user(uzers::get_current_uid()));
            return Some(Identified {
                actor: actor.clone(),
                role: TokenRole::Owner,
                scope: Scope::default(),
            });
        }
        self.named(secret).map(|token| Identified {
            actor: token.actor,
            role: token.role,
            scope: token.scope,
        })
    }

    /// The named token with this secret, if it is valid.
    pub fn named(&self, secret: &str) -> Option<NamedToken> {
        // While the file cannot be read no named token works, and `relevo tokens` says why.
        let named = self.load_named().ok()?;
        named
            .content
            .get(&hash(secret))
            .filter(|token| is_live(token))
            .cloned()
    }

    /// The valid named tokens, oldest first.
    pub fn list(&self) -> Result<Vec<NamedToken>> {
        let mut tokens: Vec<_> = self
            .load_named()?
            .content
            .values()
            .filter(|token| is_live(token))
            .cloned()
            .collect();
        tokens.sort_by_key(|token| token.created);
        Ok(tokens)
    }

    /// Returns the new token's secret, which is kept nowhere. The token works only if `record`, which
    /// is called first, succeeds.
    pub fn issue(&self, token: NamedToken, record: impl FnOnce() -> Result<()>) -> Result<String> {
        let mut named = self.load_named()?;
        let mut tokens = named.content.clone();
        tokens.retain(|_, token| is_live(token));
        if tokens.values().any(|other| other.name == token.name) {
            return Err(Error::invalid(format!(
                "there is a token called `{}` already",
                token.name
            ))
            .with_hint("revoke it first, or take another name"));
        }
        record()?;
        let secret = new_secret();
        tokens.insert(hash(&secret), token);
        self.save(&mut named, tokens)?;
        Ok(secret)
    }

    /// Ends a named token at once, and returns it.
    pub fn revoke(&self, name: &str) -> Result<NamedToken> {
        let mut named = self.load_named()?;
        let mut tokens = named.content.clone();
        let Some(revoked) = tokens.values().find(|token| token.name == name).cloned() else {
            let names: Vec<_> = tokens.values().map(|token| token.name.as_str()).collect();
            return Err(unknown("token", name, &names));
        };
        tokens.retain(|_, token| token.name != name);
        self.save(&mut named, tokens)?;
        Ok(revoked)
    }

    fn files(&self) -> [(&'static str, &Path); 2] {
        [(OWNER_ROW, &self.owner_file), (NAMED_ROW, &self.named_file)]
    }

    fn owners_secret(&self) -> Option<String> {
        let text = fs::read_to_string(&self.owner_file).ok()?;
        let secret = text.trim();
        if secret.len() >= SHORTEST_SECRET {
            Some(secret.to_owned())
        } else {
            None
        }
    }

    fn is_owners(&self, secret: &str) -> bool {
        let mut cached = lock(&self.owners_hash);
        let stamp = Stamp::of(&self.owner_file);
        if cached.stamp != stamp {
            let content = self.owners_secret().map(|own| blake3::hash(own.as_bytes()));
            *cached = Cached { stamp, content };
        }
        cached.content == Some(blake3::hash(secret.as_bytes()))
    }

    fn load_named(&self) -> Result<MutexGuard<'_, Cached<ByHash>>> {
        let mut cached = lock(&self.named);
        let stamp = Stamp::of(&self.named_file);
        if cached.stamp != stamp {
            let content = if stamp.is_some() {
                self.read_named()?
            } else {
                ByHash::new()
            };
            *cached = Cached { stamp, content };
        }
        Ok(cached)
    }

    fn read_named(&self) -> Result<ByHash> {
        let tokens = fs::read(&self.named_file).and_then(|json| Ok(serde_json::from_slice(&json)?));
        tokens.map_err(|error| {
            Error::io("read", &self.named_file, error)
                .with_hint("deleting it revokes every named token")
        })
    }

    fn save(&self, cached: &mut Cached<ByHash>, tokens: ByHash) -> Result<()> {
        let content = serde_json::json!(tokens).to_string();
        if let Some(database) = &self.database {
            database.share_keys(NAMED_ROW, &content)?;
        }
        write_private(&self.named_file, &content)?;
        cached.content = tokens;
        Ok(())
    }
}

fn is_live(token: &NamedToken) -> bool {
    token.expires.is_none_or(|end| Time::now() < end)
}

fn write_private(file: &Path, content: &str) -> Result<()> {
    replace_private_file_durably(file, content.as_bytes())
        .map_err(|error| Error::io("write", file, error))
}
