//! From the table of walls to bubblewrap's arguments.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::room::all_rooms;
use crate::system::start::Start;
use crate::table::{Access, Walls};

const TMP: &str = "/tmp";

/// Root can write these by its user id alone, and through them run a program outside.
const KERNEL_SETTINGS: [&str; 4] = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];

/// opencode writes an ignore file into this folder if there is none, and stops if it cannot.
const NEEDS_IGNORE_FILE: &str = ".opencode";
const IGNORE_FILE: &str = ".gitignore";

/// Arguments in the form that `bwrap --args` reads.
#[derive(Default)]
pub struct Arguments(pub Vec<u8>);

impl Arguments {
    pub fn add(&mut self, option: &str, values: &[&dyn AsRef<OsStr>]) {
        self.0.extend_from_slice(option.as_bytes());
        self.0.push(0);
        for value in values {
            self.0.extend_from_slice(value.as_ref().as_encoded_bytes());
            self.0.push(0);
        }
    }
}

/// The files that are shown inside where the real folder has none.
pub struct Fillers {
    /// It holds `{}`, and takes the place of a stand-in.
    empty_settings: PathBuf,
    /// It names only itself, so that git passes over it.
    ignore_file: PathBuf,
}

impl Fillers {
    pub fn write_beside(neighbour: &Path) -> io::Result<Self> {
        let fillers = Self {
            empty_settings: neighbour.with_file_name("empty.json"),
            ignore_file: neighbour.with_file_name("ignore"),
        };
        fs::write(&fillers.empty_settings, "{}\n")?;
        fs::write(&fillers.ignore_file, IGNORE_FILE)?;
        Ok(fillers)
    }
}

pub fn add_mounts(
    arguments: &mut Arguments,
    walls: &Walls,
    start: &Start,
    fillers: &Fillers,
) -> io::Result<()> {
    arguments.add("--ro-bind", &[&"/", &"/"]);
    // The system refuses to rename a folder that is mounted on anywhere. Later mounts cover these,
    // so files can still be renamed into and out of such a folder.
    for folder in walls.fixed_folders() {
        if folder.is_dir() {
            arguments.add("--ro-bind", &[&folder, &folder]);
        }
    }
    let mut view = walls.clone();
    let has_own_tmp =
        !walls.rules.contains_key(Path::new(TMP)) && !walls.rules.contains_key(Path::new("/"));
    if has_own_tmp {
        view.rules.insert(TMP.into(), Access::Hidden);
        for entry in used_entries_of_tmp(walls, start) {
            view.rules.entry(entry).or_insert(Access::Read);
        }
    }

    let mut emptied = Vec::new();
    let mut has_devices = false;
    for (path, access) in &view.rules {
        if !has_devices && path != Path::new("/") {
            add_devices_and_processes(arguments);
            has_devices = true;
        }
        if has_own_tmp && path == Path::new(TMP) {
            arguments.add("--bind", &[&start.system_temporary, &TMP]);
            continue;
        }
        let Ok(found) = path.symlink_metadata() else {
            continue;
        };
        if !needs_mount(&view, path, *access) {
            continue;
        }
        match access {
            Access::Write if path.starts_with("/dev") => arguments.add("--dev-bind", &[path, path]),
            Access::Write => arguments.add("--bind", &[path, path]),
            Access::Hidden if found.is_dir() => {
                arguments.add("--tmpfs", &[path]);
                emptied.push(path);
            }
            // Devices do not work on such a mount, so opening it is refused.
            Access::Hidden => arguments.add("--ro-bind", &[&"/dev/null", path]),
            Access::Protected if found.file_type().is_socket() => {
                arguments.add("--ro-bind", &[&fillers.empty_settings, path]);
            }
            Access::Protected if found.is_dir() && lacks_ignore_file(path) => {
                add_copy_with_ignore_file(arguments, path, fillers)?;
                emptied.push(path);
            }
            Access::Protected | Access::Read => arguments.add("--ro-bind-try", &[path, path]),
        }
    }
    // Only now, since what is shown inside them needed a place to be mounted on.
    for folder in emptied {
        arguments.add("--remount-ro", &[folder]);
    }
    Ok(())
}

fn lacks_ignore_file(folder: &Path) -> bool {
    folder.ends_with(NEEDS_IGNORE_FILE) && folder.join(IGNORE_FILE).symlink_metadata().is_err()
}

fn add_copy_with_ignore_file(
    arguments: &mut Arguments,
    folder: &Path,
    fillers: &Fillers,
) -> io::Result<()> {
    arguments.add("--tmpfs", &[&folder]);
    for entry in folder.read_dir()? {
        let path = entry?.path();
        // To mount a link would show its target, which may be hidden.
        match path.read_link() {
            Ok(target) => arguments.add("--symlink", &[&target, &path]),
            Err(_) => arguments.add("--ro-bind-try", &[&path, &path]),
        }
    }
    let ignore_file = folder.join(IGNORE_FILE);
    arguments.add("--ro-bind", &[&fillers.ignore_file, &ignore_file]);
    Ok(())
}

/// Whether the rule differs from the one around it in a way that the system can tell.
pub fn needs_mount(walls: &Walls, path: &Path, access: Access) -> bool {
    let enforced = |access| {
        if access == Access::Protected {
            Access::Read
        } else {
            access
        }
    };
    path.parent().is_none() || enforced(access) != enforced(walls.rule_around(path))
}

fn add_devices_and_processes(arguments: &mut Arguments) {
    arguments.add("--dev", &[&"/dev"]);
    arguments.add("--proc", &[&"/proc"]);
    if rustix::process::geteuid().is_root() {
        for path in KERNEL_SETTINGS {
            arguments.add("--ro-bind-try", &[&path, &path]);
        }
    }
}

/// The process has a `/tmp` of its own. Of the real one it sees what its rules, its command or its
/// variables name.
fn used_entries_of_tmp(walls: &Walls, start: &Start) -> BTreeSet<PathBuf> {
    let mut entries = BTreeSet::new();
    let visible = walls
        .rules
        .iter()
        .filter(|(_, access)| **access != Access::Hidden);
    for path in visible.map(|(path, _)| path.as_path()).chain([start.dir]) {
        if let Ok(inside) = path.strip_prefix(TMP) {
            entries.extend(inside.iter().next().map(|name| Path::new(TMP).join(name)));
        }
    }
    for text in start.argv.iter().chain(start.env.values()) {
        for rest in text.split("/tmp/").skip(1) {
            let name = rest.split(['/', ':', ' ', '\n', '"', '\'', ';']).next();
            entries.extend(name.map(|name| Path::new(TMP).join(name)));
        }
    }
    entries.retain(|entry| entry.is_dir() || entry.is_file());
    entries.retain(|entry| {
        *entry != all_rooms() && entry.file_name().is_some() && entry != Path::new(TMP)
    });
    entries
}
