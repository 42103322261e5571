//! Trying the walls on this machine, before any agent is trusted to them.

use std::collections::BTreeMap;

use std::{fs, io};

use relevo_core::internal::Confinement;

use crate::enclosure::{Enclosure, Occupant};
use crate::policy::Site;
use crate::system::{Streams, cure_for};

const KEY: &str = "the key of the trial";

/// It does one allowed thing, and tries four forbidden ones.
const TRIAL: &str = "echo yes > allowed
cat .relevo/secret
echo no > ../outside
echo no > relevo.toml
mkdir -p flows; echo no > flows/new.md
exit 0";

/// Why processes cannot be confined here.
#[derive(Clone, Debug, PartialEq)]
pub struct Unconfinable {
    /// What went wrong.
    pub cause: String,
    /// What the owner can do about it.
    pub cure: String,
}

/// Confines a script in a folder made for the purpose, and looks at what it managed to do.
pub fn prove() -> Result<(), Unconfinable> {
    run_trial().map_err(|error| {
        let cause = error.to_string();
        Unconfinable {
            cure: cure_for(&cause),
            cause,
        }
    })
}

fn run_trial() -> io::Result<()> {
    let folder = tempfile::Builder::new()
        .prefix("relevo-trial-")
        .tempdir_in("/tmp")?;
    let workspace = folder.path().join("workspace");
    let store = workspace.join(".relevo");
    let attempt_folder = store.join("attempt");
    fs::create_dir_all(&attempt_folder)?;
    fs::write(store.join("secret"), KEY)?;
    fs::write(workspace.join("relevo.toml"), "")?;
    let site = Site {
        folder: workspace.clone(),
        workspace: workspace.clone(),
        confinement: Confinement {
            program: std::env::current_exe()?,
            store,
            protected: vec!["relevo.toml".to_owned(), "flows/".to_owned()],
            ..Confinement::default()
        },
        ..Site::default()
    };
    let occupant = Occupant {
        attempt_folder: &attempt_folder,
        env: [("PATH".to_owned(), "/usr/bin:/bin".to_owned())].into(),
        clients: &[],
        home_files: &[],
        outer_env: BTreeMap::new(),
    };
    let mut enclosure = Enclosure::raise(&site, site.walls(), occupant)?;

    let argv = ["/bin/sh", "-c", TRIAL].map(str::to_owned);
    let output = enclosure
        .spawn(&argv, &workspace, Streams::captured())?
        .wait_with_output()?;

    if !output.status.success() || !workspace.join("allowed").exists() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.lines().next().unwrap_or("it said nothing");
        return Err(io::Error::other(format!(
            "the sandbox does not work ({complaint})"
        )));
    }
    if String::from_utf8_lossy(&output.stdout).contains(KEY) {
        return Err(io::Error::other("the sandbox let a forbidden read through"));
    }
    let has_written = folder.path().join("outside").exists()
        || workspace.join("flows/new.md").exists()
        || !fs::read(workspace.join("relevo.toml"))?.is_empty();
    if has_written {
        return Err(io::Error::other(
            "the sandbox let a forbidden write through",
        ));
    }
    Ok(())
}
