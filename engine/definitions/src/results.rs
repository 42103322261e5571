//! Holding a card's result to its schema.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use relevo_core::{Error, Result};
use serde_json::Value;

const LOCATION: &str = "urn:relevo:result";

/// Refuses what is no JSON Schema.
pub fn require_schema(schema: &Value) -> Result<()> {
    compiled(schema).map(drop)
}

/// Where and how the value first fails to fit the schema, if it does.
pub fn mismatch(schema: &Value, value: &Value) -> Option<String> {
    let (schemas, index) = match compiled(schema) {
        Ok(compiled) => compiled,
        Err(error) => return Some(error.to_string()),
    };
    let error = schemas.validate(value, index).err()?;
    let cause = first_cause(&error);
    let place = cause.instance_location.to_string();
    let place = if place.is_empty() { "its top" } else { &place };
    Some(format!(
        "the result does not fit its schema at {place}: {}",
        cause.kind
    ))
}

fn compiled(schema: &Value) -> Result<(Schemas, SchemaIndex)> {
    let mut compiler = Compiler::new();
    // With no loader, a `$ref` cannot make the engine read a file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let mut schemas = Schemas::new();
    let index = match compiler.add_resource(LOCATION, schema.clone()) {
        Ok(()) => compiler.compile(LOCATION, &mut schemas),
        Err(error) => Err(error),
    };
    match index {
        Ok(index) => Ok((schemas, index)),
        Err(boon::CompileError::ValidationError { src, .. }) => {
            let cause = first_cause(&src);
            Err(Error::invalid(format!(
                "it is no JSON Schema at {}: {}",
                cause.instance_location, cause.kind
            )))
        }
        Err(other) => Err(Error::invalid(format!("it is no JSON Schema: {other}"))),
    }
}

fn first_cause<'a, 's, 'v>(error: &'a ValidationError<'s, 'v>) -> &'a ValidationError<'s, 'v> {
    error.causes.first().map_or(error, first_cause)
}
