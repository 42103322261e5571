//! The places that are known to hold keys, or to be run by other programs. A folder ends in `/`.

use std::path::PathBuf;

/// Hidden, from the owner's home.
pub const CREDENTIALS: &[&str] = &[
    ".ssh/",
    ".aws/",
    ".azure/",
    ".gnupg/",
    ".kube/",
    ".docker/",
    ".oci/",
    ".password-store/",
    ".pki/",
    ".mozilla/",
    ".thunderbird/",
    ".colima/",
    ".lima/",
    ".orbstack/",
    ".netrc",
    ".pgpass",
    ".my.cnf",
    ".npmrc",
    ".pypirc",
    ".s3cfg",
    ".vault-token",
    ".git-credentials",
    ".Xauthority",
    ".bash_history",
    ".zsh_history",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".config/gh/",
    ".config/glab-cli/",
    ".config/gcloud/",
    ".config/doctl/",
    ".config/op/",
    ".config/rclone/",
    ".config/sops/",
    ".config/git/credentials",
    ".config/containers/auth.json",
    ".config/google-chrome/",
    ".config/chromium/",
    ".local/share/keyrings/",
    ".local/share/kwalletd/",
    "Library/Keychains/",
    "Library/Cookies/",
    "Library/Application Support/Google/Chrome/",
    "Library/Application Support/Firefox/",
];

/// The usual homes of credentials, for this process's user.
pub fn credentials_in_home() -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else {
        return Vec::new();
    };
    CREDENTIALS.iter().map(|path| home.join(path)).collect()
}

/// Hidden, wherever they are: the service managers, the container daemons and the system's keys.
pub const SYSTEM: &[&str] = &[
    "/run/user/",
    "/run/dbus/",
    "/run/systemd/private",
    "/run/docker.sock",
    "/run/podman/",
    "/run/containerd/",
    "/run/secrets/",
    "/run/credentials/",
    "/etc/shadow",
    "/etc/ssl/private/",
];

/// Protected, from the owner's home. They matter when a card works in the home itself.
pub const STARTUP_FILES: &[&str] = &[
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".gitconfig",
    ".claude.json",
    ".config/",
    ".cargo/",
    ".local/bin/",
    "Library/LaunchAgents/",
];

/// Protected in the workspace and in the card's folder: what editors load and run from a project.
pub const EDITOR_SETTINGS: &[&str] = &[".obsidian/", ".vscode/", ".idea/"];

/// Folders that a search for nested projects does not enter, since they are large and generated.
pub const BUILD_FOLDERS: &[&str] = &["node_modules", "target", "venv", "__pycache__"];
