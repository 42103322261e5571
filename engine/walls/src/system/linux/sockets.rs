//! Hiding other programs' sockets. A read-only mount does not stop a connection, and behind a socket
//! there may be a service manager, a container daemon, a terminal or another board.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::links::real;
use crate::table::{Access, Walls};

/// These only look up hosts and users.
const NAME_SERVICES: [&str; 5] = [
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/nscd",
    "/run/avahi-daemon",
    "/var/lib/sss",
];

/// Hides every socket that is bound now, unless the owner has opened it by name.
pub fn hide_sockets(walls: &mut Walls) -> io::Result<()> {
    for socket in bound_sockets()? {
        let is_name_service = NAME_SERVICES
            .iter()
            .any(|folder| socket.starts_with(folder));
        let is_granted = walls.granted.iter().any(|granted| {
            // To open a whole home for writing is not to open the daemons that listen in it.
            socket == *granted || socket.parent() == Some(granted)
        });
        if is_name_service || is_granted {
            continue;
        }
        // Another workspace's store has that board's keys beside its socket.
        let store = socket
            .parent()
            .filter(|folder| folder.join("secret").is_file() && folder.join("head").is_file());
        let hidden = store.unwrap_or(&socket);
        if walls.rule_for(hidden) != Access::Hidden && !walls.rules.contains_key(hidden) {
            walls.rules.insert(hidden.to_owned(), Access::Hidden);
        }
    }
    Ok(())
}

fn bound_sockets() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/net/unix")?;
    let mut paths = Vec::new();
    for line in table.split(|&byte| byte == b'\n') {
        // The path is the last column, and the only one with a slash. It may hold spaces.
        if let Some(start) = line.iter().position(|&byte| byte == b'/') {
            paths.push(Path::new(OsStr::from_bytes(&line[start..])));
        }
    }
    paths.sort_unstable();
    paths.dedup();
    paths.retain(|path| {
        path.metadata()
            .is_ok_and(|found| found.file_type().is_socket())
    });
    Ok(paths.into_iter().map(real).collect())
}
