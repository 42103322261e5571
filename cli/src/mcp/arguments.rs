//! Declaring the arguments of a tool, and reading them from a call.

use relevo_core::Error;
use relevo_definitions::fields::Fields;
use rmcp::model::Tool;
use serde_json::{Value, json};

/// The JSON type of an argument.
#[derive(Clone, Copy)]
pub enum Type {
    Text,
    TextList,
    Integer,
    Number,
    Boolean,
    Object,
}

impl Type {
    fn schema(self) -> Value {
        match self {
            Self::Text => json!({ "type": "string" }),
            Self::TextList => json!({ "type": "array", "items": { "type": "string" } }),
            Self::Integer => json!({ "type": "integer" }),
            Self::Number => json!({ "type": "number" }),
            Self::Boolean => json!({ "type": "boolean" }),
            Self::Object => json!({ "type": "object" }),
        }
    }
}

/// A tool, with the arguments that have been declared so far.
pub struct ToolSpec {
    name: &'static str,
    description: &'static str,
    properties: Fields,
    required: Vec<&'static str>,
}

/// Declares a tool with no arguments.
pub fn tool(name: &'static str, description: &'static str) -> ToolSpec {
    ToolSpec {
        name,
        description,
        properties: Fields::new(),
        required: Vec::new(),
    }
}

impl ToolSpec {
    /// Adds an argument that must be given. Every such argument is a text.
    pub fn requires(mut self, name: &'static str) -> Self {
        self.required.push(name);
        self.accepts(Type::Text, &[name])
    }

    /// Adds an argument with a schema of its own, if there is one.
    pub fn accepts_schema(mut self, name: &str, schema: Option<Value>) -> Self {
        self.properties
            .extend(schema.map(|schema| (name.to_owned(), schema)));
        self
    }

    /// Adds arguments of one type that may be left out.
    pub fn accepts(mut self, kind: Type, names: &[&str]) -> Self {
        for &name in names {
            self.properties.insert(name.to_owned(), kind.schema());
        }
        self
    }
}

impl From<ToolSpec> for Tool {
    fn from(spec: ToolSpec) -> Self {
        let mut schema = Fields::new();
        schema.insert("type".to_owned(), "object".into());
        schema.insert("properties".to_owned(), spec.properties.into());
        schema.insert("required".to_owned(), spec.required.into());
        Self::new(spec.name, spec.description, schema)
    }
}

/// Takes out an argument that names something. A model may well give a card's id as a number, or
/// `null` for an argument that it means to leave out.
pub fn take_name(arguments: &mut Fields, argument: &str) -> Option<String> {
    match arguments.remove(argument)? {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

/// The answer to a call of a tool that does not exist.
pub fn unknown_tool(name: &str) -> Error {
    Error::invalid(format!("there is no tool `{name}`"))
}
