//! The local socket in the store's folder.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

use tokio::net::UnixStream;

const NAME: &str = "socket";
/// Socket paths end at about this many bytes, and the paths of vaults are often longer.
const LONGEST_PATH: usize = 100;

/// Only the store's holder calls this, so a socket that is there already is a dead one's.
pub fn listen(store: &Path) -> io::Result<UnixListener> {
    remove(store);
    let (path, _alias) = short_path(store)?;
    let listener = UnixListener::bind(path)?;
    listener.set_nonblocking(true).map(|()| listener)
}

pub async fn connect(store: &Path) -> io::Result<UnixStream> {
    let (path, _alias) = short_path(store)?;
    UnixStream::connect(path).await
}

pub fn remove(store: &Path) {
    let _ = std::fs::remove_file(store.join(NAME));
}

/// A path to the socket that fits, and what must be kept alive for it to work.
fn short_path(store: &Path) -> io::Result<(std::path::PathBuf, Box<dyn Send>)> {
    let direct = store.join(NAME);
    if direct.as_os_str().len() < LONGEST_PATH {
        Ok((direct, Box::new(())))
    } else if cfg!(target_os = "linux") {
        let folder = std::fs::File::open(store)?;
        Ok((
            format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd()).into(),
            Box::new(folder),
        ))
    } else {
        let alias = tempfile::tempdir_in("/tmp")?;
        std::os::unix::fs::symlink(store, alias.path().join("store"))?;
        Ok((alias.path().join("store").join(NAME), Box::new(alias)))
    }
}
