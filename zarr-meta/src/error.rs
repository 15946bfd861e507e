use crate::Json;

/// What is wrong with a metadata document.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not JSON.
    #[error("not valid JSON: {0}")]
    Syntax(String),
    /// A field is missing, or its value is not allowed.
    #[error("{}{problem}", if field.is_empty() { String::new() } else { format!("field {field:?}: ") })]
    Invalid {
        /// The path to the field, such as `chunk_grid.chunk_shape`. Empty for the whole value.
        field: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The document relies on an extension that this library does not have.
    #[error("unsupported {kind} {name:?}")]
    Unsupported {
        /// The kind of extension, such as "data type".
        kind: &'static str,
        /// Its name in the document.
        name: String,
    },
    /// The array has a rectilinear grid, and this build leaves that extension out.
    #[error("a rectilinear chunk grid needs the Cargo feature `rectilinear`")]
    RectilinearDisabled,
}

impl Error {
    pub(crate) fn invalid(problem: impl Into<String>) -> Self {
        Self::Invalid { field: String::new(), problem: problem.into() }
    }

    pub(crate) fn expected(wanted: &str, found: &Json) -> Self {
        Self::invalid(format!("expected {wanted}, found {}", found.excerpt()))
    }

    /// Puts `parent` in front of the field's path.
    pub(crate) fn within(self, parent: &str) -> Self {
        match self {
            Self::Invalid { field, problem } if field.is_empty() => {
                Self::Invalid { field: parent.to_owned(), problem }
            }
            Self::Invalid { field, problem } => {
                Self::Invalid { field: format!("{parent}.{field}"), problem }
            }
            other => other,
        }
    }
}
