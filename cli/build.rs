fn main() {
    // They are embedded by a macro that does not tell Cargo about them.
    println!("cargo::rerun-if-changed=examples");
    println!("cargo::rerun-if-changed=web");
}
