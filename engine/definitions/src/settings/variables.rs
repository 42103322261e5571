//! The environment variables of this process.

use std::sync::LazyLock;

/// The name and value of each, but for those that start with `RELEVO_`. They are read once.
pub fn own_variables() -> impl Iterator<Item = &'static (String, String)> {
    static VARIABLES: LazyLock<Vec<(String, String)>> = LazyLock::new(read_variables);
    VARIABLES.iter()
}

fn read_variables() -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        // One that is not Unicode could not be written in the plan of an attempt.
        if let Ok(name) = name.into_string()
            && let Ok(value) = value.into_string()
            && !name.starts_with("RELEVO_")
        {
            variables.push((name, value));
        }
    }
    variables
}
