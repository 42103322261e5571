//! Finding in a failed attempt's output what the walls refused it.
//!
//! Programs word their errors in many ways, so this only collects paths from lines that sound like a
//! refusal. The walls themselves then say whether such a path is forbidden.

use std::path::{Path, PathBuf};

use crate::links::real;
use crate::policy::Site;
use crate::room::all_rooms;
use crate::table::{Access, Walls};

/// What the system says to a write that a mount or Seatbelt stops.
const WRITE_ERRORS: [&str; 3] = [
    "read-only file system",
    "device or resource busy",
    "operation not permitted",
];
/// What it says to a read of a hidden file, or of something in a hidden folder.
const READ_ERRORS: [&str; 2] = ["permission denied", "no such file or directory"];
/// How a shell begins its own complaint about a redirection.
const SHELL_WORDS: [&str; 2] = ["cannot create ", "cannot open "];

/// Something that the walls did not allow.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    /// What happened, as in "its walls refused a write to flows/a.md".
    pub message: String,
    /// The line that would allow it, or why none would.
    pub hint: String,
}

impl Site {
    /// The last refusal that this output shows, if it shows one.
    pub fn refusal_in(&self, output: &str) -> Option<Refusal> {
        let walls = self.walls();
        // A client prints its tools' output inside JSON strings.
        let output = output.replace("\\n", "\n").replace("\":\"", "\n");
        let mut lines = output.lines().rev();
        lines.find_map(|line| self.refusal_in_line(&walls, line))
    }

    fn refusal_in_line(&self, walls: &Walls, line: &str) -> Option<Refusal> {
        let lowercase = line.to_ascii_lowercase();
        let mut errors = WRITE_ERRORS.iter().chain(&READ_ERRORS);
        let (error, at) = errors.find_map(|error| Some((error, lowercase.find(error)?)))?;
        for named in paths_in(line, at) {
            let path = real(&self.outside_private_home(named));
            match walls.rule_for(&path) {
                Access::Hidden if path.exists() => {
                    let is_write = *error == WRITE_ERRORS[0] || *error == WRITE_ERRORS[1];
                    return Some(self.refusal(walls, &path, is_write));
                }
                Access::Protected | Access::Read if WRITE_ERRORS.contains(error) => {
                    let mut refusal = self.refusal(walls, &path, true);
                    if let Some(folder) = folder_to_grant(&path, &lowercase) {
                        refusal.hint =
                            grant("writes", &format!("{}/", self.as_typed(walls, folder)));
                    }
                    return Some(refusal);
                }
                _ => {}
            }
        }
        // `sed -i` names only its draft, and not the file that it could not replace.
        (*error == WRITE_ERRORS[1] && lowercase.contains("rename")).then(|| Refusal {
            message: "its walls refused to let a protected file be replaced".to_owned(),
            hint: "to allow it, name that file in `writes`".to_owned(),
        })
    }

    /// A private home is links to the owner's, and is gone by now.
    fn outside_private_home(&self, named: &str) -> PathBuf {
        let Ok(in_rooms) = Path::new(named).strip_prefix(all_rooms()) else {
            return self.expand(named);
        };
        // The room's number, and then `home`.
        let in_home: PathBuf = in_rooms.iter().skip(2).collect();
        self.home.clone().unwrap_or_default().join(in_home)
    }

    fn refusal(&self, walls: &Walls, path: &Path, is_write: bool) -> Refusal {
        let shown = self.as_typed(walls, path);
        let (deed, field) = if is_write {
            ("a write to", "writes")
        } else {
            ("a read of", "reads")
        };
        let hint = if path.starts_with(self.store()) && !path.starts_with(&walls.folder) {
            "nothing opens the store to an agent".to_owned()
        } else {
            grant(field, &shown)
        };
        Refusal {
            message: format!("its walls refused {deed} {shown}"),
            hint,
        }
    }

    fn as_typed(&self, walls: &Walls, path: &Path) -> String {
        if let Ok(inside) = path.strip_prefix(&walls.folder) {
            return inside.display().to_string();
        }
        match self.home.as_ref().map(|home| path.strip_prefix(real(home))) {
            Some(Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }
}

fn grant(field: &str, path: &str) -> String {
    let quoted = serde_json::Value::from(path);
    format!("to allow it, add `{field}: [{quoted}]` to its profile, flow or card")
}

/// The folder to name in `writes`, if the path itself would be taken for the wrong kind of thing.
fn folder_to_grant<'a>(path: &'a Path, complaint: &str) -> Option<&'a Path> {
    if path.exists() {
        return None;
    }
    if complaint.contains("mkdir") {
        return Some(path);
    }
    path.parent().filter(|_| path.extension().is_none())
}

/// What is in quotes, from the last; or else what stands just before the error, which is at `at`.
fn paths_in(line: &str, at: usize) -> Vec<&str> {
    // A name with an apostrophe is put in double quotes, which a client's JSON escapes.
    if let Some(before) = line[..at].strip_suffix("\": ") {
        return Vec::from_iter(before.trim_end_matches('\\').rsplit('"').next());
    }
    let mut quoted: Vec<_> = line.split(['\'', '‘', '’']).skip(1).step_by(2).collect();
    if !quoted.is_empty() {
        quoted.reverse();
        return quoted;
    }
    let Some(before) = line[..at].strip_suffix(": ") else {
        return Vec::new();
    };
    let mut named = before.rsplit(": ").next().unwrap_or(before);
    for words in SHELL_WORDS {
        named = named.strip_prefix(words).unwrap_or(named);
    }
    vec![named]
}
