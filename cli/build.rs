//! Rebuilds the binary when a folder that is built into it changes. The macro that embeds these
//! folders does not tell Cargo about them.

fn main() {
    println!("cargo::rerun-if-changed=examples");
    println!("cargo::rerun-if-changed=web");
}
