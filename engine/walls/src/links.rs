//! Where a path really leads, and through which links.

use std::path::{Component, Path, PathBuf};

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;

/// A path with every link followed. Its end need not exist.
pub struct Resolved {
    pub real: PathBuf,
    /// The real place of each link on the way.
    pub links: Vec<PathBuf>,
}

/// `path` must be absolute.
pub fn resolve(path: &Path) -> Resolved {
    let mut resolved = Resolved {
        real: PathBuf::from("/"),
        links: Vec::new(),
    };
    resolved.follow(path);
    resolved
}

/// Where an absolute path leads.
pub fn real(path: &Path) -> PathBuf {
    resolve(path).real
}

impl Resolved {
    fn follow(&mut self, path: &Path) {
        for part in path.components() {
            match part {
                Component::RootDir => self.real = PathBuf::from("/"),
                Component::ParentDir => _ = self.real.pop(),
                Component::Normal(name) => self.enter(Path::new(name)),
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
    }

    fn enter(&mut self, name: &Path) {
        let place = self.real.join(name);
        match place.read_link() {
            Ok(target) if self.links.len() < MOST_LINKS => {
                self.links.push(place);
                self.follow(&target);
            }
            // It is no link, or one of a circle, which leads nowhere.
            _ => self.real = place,
        }
    }
}

/// The path by which the system knows an open file, whatever was followed to open it.
#[cfg(target_os = "linux")]
pub fn path_of(file: &std::fs::File) -> std::io::Result<PathBuf> {
    use std::os::fd::AsRawFd;
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// The path by which the system knows an open file, whatever was followed to open it.
#[cfg(not(target_os = "linux"))]
pub fn path_of(file: &std::fs::File) -> std::io::Result<PathBuf> {
    use std::os::unix::ffi::OsStringExt;
    let path = rustix::fs::getpath(file)?;
    Ok(std::ffi::OsString::from_vec(path.into_bytes()).into())
}
