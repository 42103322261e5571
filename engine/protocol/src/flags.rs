//! Reading the value of a flag as the same word is read in JSON.

use serde::de::DeserializeOwned;

/// Parses the name of an enum's variant, in any letter case.
pub fn named<T: DeserializeOwned>(name: &str) -> Result<T, String> {
    serde_json::from_value(name.to_lowercase().into()).map_err(|error| {
        error
            .to_string()
            .replace("unknown variant", "unknown value")
    })
}
