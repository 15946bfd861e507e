//! Finds dimensions by name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{DimensionGrid, Error, Json, JsonObject, Result};

/// The name and settings from which a [`Registry`] makes a dimension again.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct DimensionSpec {
    /// The name in the registry. Start it with your project's, as in `zarrkit.months`.
    pub name: String,
    /// The settings.
    pub configuration: JsonObject,
}

impl DimensionSpec {
    /// A dimension with no settings.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), configuration: JsonObject::new() }
    }

    /// Adds or replaces a setting.
    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.configuration.insert(key.to_owned(), value.into());
        self
    }
}

type Cause = Box<dyn std::error::Error + Send + Sync>;
type Factory =
    dyn Fn(&JsonObject) -> std::result::Result<Arc<dyn DimensionGrid>, Cause> + Send + Sync;

/// The dimensions that can be made from a [`DimensionSpec`]. It starts empty.
///
/// ```
/// use zarr_grid::{DimensionSpec, FixedDimension, Json, Registry};
///
/// let registry = Registry::default().with("example.weeks", |settings| {
///     let weeks: u32 = settings.get("weeks").and_then(Json::to_int).ok_or("weeks is no number")?;
///     Ok(FixedDimension::new(7 * u64::from(weeks))?)
/// });
/// let fortnights = registry.build(&DimensionSpec::new("example.weeks").with("weeks", 2))?;
/// assert_eq!(fortnights.chunk_start(3), 42);
/// # Ok::<(), zarr_grid::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    factories: BTreeMap<String, Arc<Factory>>,
}

impl Registry {
    /// Adds a dimension, or replaces the one of that name. `factory` gets the settings as they are
    /// stored, so it must expect any.
    pub fn with<D: DimensionGrid + 'static>(
        mut self,
        name: &str,
        factory: impl Fn(&JsonObject) -> std::result::Result<D, Cause> + Send + Sync + 'static,
    ) -> Self {
        let shared = move |settings: &JsonObject| Ok(Arc::new(factory(settings)?) as Arc<_>);
        self.factories.insert(name.to_owned(), Arc::new(shared));
        self
    }

    /// Makes the dimension that `spec` describes.
    pub fn build(&self, spec: &DimensionSpec) -> Result<Arc<dyn DimensionGrid>> {
        let Some(factory) = self.factories.get(&spec.name) else {
            return Err(Error::Unregistered { name: spec.name.clone() });
        };
        factory(&spec.configuration).map_err(|cause| Error::Settings {
            name: spec.name.clone(),
            problem: cause.to_string(),
        })
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_set().entries(self.factories.keys()).finish()
    }
}
