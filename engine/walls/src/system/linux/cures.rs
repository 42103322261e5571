//! What to do on a machine where bubblewrap does not work.

use std::fs;
use std::path::Path;

pub const NOT_INSTALLED: &str = "bubblewrap (`bwrap`) is not installed";

const APPARMOR_CURE: &str = "Ubuntu's AppArmor forbids it. As root, put \
    `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in \
    /etc/apparmor.d/bwrap, and run `apparmor_parser -r /etc/apparmor.d/bwrap`";

/// `complaint` is what was said when the sandbox did not start.
pub fn cure_for(complaint: &str) -> String {
    let cure = if complaint.contains(NOT_INSTALLED) {
        "install the package `bubblewrap`, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`"
    } else if setting_is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        APPARMOR_CURE
    } else if setting_is("kernel/unprivileged_userns_clone", "0") {
        "allow user namespaces: `sudo sysctl kernel.unprivileged_userns_clone=1`"
    } else if setting_is("user/max_user_namespaces", "0") {
        "allow user namespaces: `sudo sysctl user.max_user_namespaces=10000`"
    } else if Path::new("/.dockerenv").exists() || Path::new("/run/.containerenv").exists() {
        "start the container with `--security-opt seccomp=unconfined --security-opt \
        apparmor=unconfined --security-opt systempaths=unconfined`, and run Relevo as a user other than root"
    } else {
        "make `bwrap --ro-bind / / --unshare-pid --proc /proc true` work for this user"
    };
    cure.to_owned()
}

/// A kernel that lacks the setting does not have that restriction.
fn setting_is(name: &str, value: &str) -> bool {
    fs::read_to_string(Path::new("/proc/sys").join(name)).is_ok_and(|text| text.trim() == value)
}
