//! The path of the local socket, on which the holder of a store answers other commands.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

const NAME: &str = "socket";
/// The system refuses socket paths of about this many bytes, and a vault's path is often longer.
const LONGEST_PATH: usize = 100;

/// Where the socket lies.
pub fn socket_file(store: &Path) -> PathBuf {
    store.join(NAME)
}

/// A path to the socket that is short enough to bind or connect to, until this is dropped.
pub struct ShortPath {
    pub path: PathBuf,
    /// The open folder, or the temporary link, through which the path leads.
    _alias: Option<Box<dyn Send + Sync>>,
}

impl ShortPath {
    /// Leads to the socket of this store.
    pub fn to_socket_in(store: &Path) -> io::Result<Self> {
        let direct = socket_file(store);
        if direct.as_os_str().len() < LONGEST_PATH {
            return Ok(Self {
                path: direct,
                _alias: None,
            });
        }
        if cfg!(target_os = "linux") {
            let folder = File::open(store)?;
            let path = format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd()).into();
            return Ok(Self {
                path,
                _alias: Some(Box::new(folder)),
            });
        }
        let folder = tempfile::tempdir_in("/tmp")?;
        let link = folder.path().join("store");
        std::os::unix::fs::symlink(store, &link)?;
        Ok(Self {
            path: link.join(NAME),
            _alias: Some(Box::new(folder)),
        })
    }
}
