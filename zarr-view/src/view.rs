//! A view, and the operations that only rearrange or convert its elements.

use std::fmt;
use std::sync::{Arc, OnceLock};

use zarr_array::grid::{ChunkGrid, Edges};
use zarr_array::index::{Join, Transform};
use zarr_array::values::{Conversion, Reducer, Rounding};
use zarr_array::{Array, DataType, Error, JsonObject, Result, Selection, ZarrFormat};

use crate::elements::Elements;
use crate::mount;

/// Reading recurses through a recipe, so this bounds its stack.
const MAX_DEPTH: usize = 100;

pub(crate) type Names = Option<Vec<Option<String>>>;

/// Values that are computed from stored arrays when they are read. Clones are cheap.
///
/// It is read-only, and keeps the shapes and attributes that its arrays had when it was made. Any
/// operation fails with [`Error::Limit`] if more than 100 are nested. Selections in a row count as
/// one, and so do joins along one axis.
#[derive(Clone)]
pub struct View(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub recipe: Recipe,
    pub shape: Vec<u64>,
    pub names: Names,
    pub elements: Arc<Elements>,
    pub is_remote: bool,
    depth: usize,
    /// By [`Unit`](crate::blocks::Unit), once they are asked for.
    pub edges: [OnceLock<Vec<Edges>>; 2],
}

pub(crate) enum Recipe {
    Stored(Array),
    Transformed(View, Transform),
    Converted(View, Conversion),
    Joined(Vec<View>, Join),
    /// With a factor for each axis.
    Downsampled(View, Vec<u64>, Reducer),
}

impl Recipe {
    pub fn inputs(&self) -> &[View] {
        match self {
            Self::Stored(_) => &[],
            Self::Joined(members, _) => members,
            Self::Transformed(input, _)
            | Self::Converted(input, _)
            | Self::Downsampled(input, ..) => std::slice::from_ref(input),
        }
    }
}

impl fmt::Debug for View {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("View")
            .field("origin", &self.origin().location().to_string())
            .field("shape", &self.shape())
            .field("data_type", &format_args!("{}", self.data_type()))
            .finish_non_exhaustive()
    }
}

impl From<&Array> for View {
    fn from(array: &Array) -> Self {
        Self::of(array)
    }
}

impl Inner {
    fn new(recipe: Recipe, shape: &[u64], names: Names, elements: Arc<Elements>) -> Self {
        let inputs = || recipe.inputs().iter().map(|input| &*input.0);
        Self {
            is_remote: elements.origin.location().is_remote() || inputs().any(|it| it.is_remote),
            depth: inputs().map(|input| input.depth + 1).max().unwrap_or(0),
            edges: Default::default(),
            shape: shape.to_vec(),
            recipe,
            names,
            elements,
        }
    }
}

impl View {
    /// All of `array`, as it is.
    pub fn of(array: &Array) -> Self {
        mount::view_behind(array).unwrap_or_else(|| {
            let (elements, names) = Elements::of(array);
            let recipe = Recipe::Stored(array.clone());
            Self(Arc::new(Inner::new(recipe, array.shape(), names, Arc::new(elements))))
        })
    }

    pub(crate) fn new(
        recipe: Recipe,
        shape: &[u64],
        names: Names,
        elements: Arc<Elements>,
    ) -> Result<Self> {
        let inner = Inner::new(recipe, shape, names, elements);
        if inner.depth > MAX_DEPTH {
            let problem =
                format!("a view can nest {MAX_DEPTH} operations; join many members at once");
            return Err(Error::Limit(problem));
        }
        Ok(Self(Arc::new(inner)))
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[u64] {
        &self.0.shape
    }

    /// The type of the elements.
    pub fn data_type(&self) -> &DataType {
        &self.0.elements.data_type
    }

    /// The names of the axes, in either format. An axis keeps its name, and a new one has none.
    pub fn dimension_names(&self) -> Option<&[Option<String>]> {
        self.0.names.as_deref()
    }

    /// Those of its array, or those on which all members of a join agree. Left out are the ones that
    /// hold only for the stored array, such as the names of its axes.
    pub fn attributes(&self) -> &JsonObject {
        &self.0.elements.attributes
    }

    /// The first stored array that it is made of. A [copy](Self::metadata) takes after that one.
    pub fn origin(&self) -> &Array {
        &self.0.elements.origin
    }

    /// The stored array, if this is all of one as it is.
    pub fn as_stored(&self) -> Option<&Array> {
        if let Recipe::Stored(array) = &self.0.recipe { Some(array) } else { None }
    }

    /// The part that `selection` gives, in which blocks count [stored objects](Self::object_shape).
    /// It fails if that does not fit the view.
    pub fn select(&self, selection: impl Into<Selection>) -> Result<Self> {
        self.transform(self.resolve(&selection.into())?)
    }

    pub(crate) fn resolve(&self, selection: &Selection) -> Result<Transform> {
        if !selection.counts_blocks() {
            return Ok(Transform::select(self.shape(), selection)?);
        }
        let grid = ChunkGrid::from_edges(self.shape(), self.object_shape())?;
        Ok(Transform::of(self.shape(), &selection.resolve(&grid)?))
    }

    /// Axis `n` of the result is axis `order[n]` of this view. It fails unless `order` has each axis once.
    pub fn transpose(&self, order: &[usize]) -> Result<Self> {
        self.transform(Transform::transpose(self.shape(), order)?)
    }

    /// With one more axis, of length 1, which is `axis` of the result. It fails if there is no such place.
    pub fn new_axis(&self, axis: usize) -> Result<Self> {
        self.transform(Transform::new_axis(self.shape(), axis)?)
    }

    /// Any other rearrangement, such as [NumPy's indexing by arrays](Transform::take). It fails if
    /// `transform` is for another shape.
    pub fn transform(&self, transform: Transform) -> Result<Self> {
        if transform.source_shape() != self.shape() {
            return Err(Error::WrongShape(format!(
                "the transform is not for the shape {:?}",
                self.shape()
            )));
        }
        if transform.is_identity() {
            return Ok(self.clone());
        }
        let names = self.0.names.as_ref().map(|names| {
            let name = |axis| names[transform.source_axis(axis)?].clone();
            (0..transform.shape().len()).map(name).collect()
        });
        self.rearranged(transform, names, self.0.elements.clone())
    }

    fn rearranged(&self, next: Transform, names: Names, elements: Arc<Elements>) -> Result<Self> {
        let shape = next.shape().to_vec();
        let recipe = match &self.0.recipe {
            Recipe::Transformed(input, first) => {
                Recipe::Transformed(input.clone(), first.then(&next)?)
            }
            _ => Recipe::Transformed(self.clone(), next),
        };
        Self::new(recipe, &shape, names, elements)
    }

    fn relabelled(&self, names: Names, elements: Arc<Elements>) -> Result<Self> {
        self.rearranged(Transform::select(self.shape(), &Selection::from(..))?, names, elements)
    }

    /// With other names for the axes. It fails unless there is one entry for each.
    pub fn with_dimension_names(&self, names: Vec<Option<String>>) -> Result<Self> {
        if names.len() != self.shape().len() {
            let (rank, count) = (self.shape().len(), names.len());
            return Err(Error::WrongShape(format!("the view has {rank} axes, and not {count}")));
        }
        let mut elements = self.0.elements.clone();
        // In v2, names would make xarray take the fill value for missing.
        if !elements.is_for_xarray && elements.format == ZarrFormat::V2 && !names.contains(&None) {
            Arc::make_mut(&mut elements).format = ZarrFormat::V3;
        }
        self.relabelled(Some(names), elements)
    }

    /// With other attributes. Those of a packing and of missing values are not checked.
    pub fn with_attributes(&self, attributes: JsonObject) -> Result<Self> {
        let elements = Elements { attributes, ..Elements::clone(&self.0.elements) };
        self.relabelled(self.0.names.clone(), Arc::new(elements))
    }

    /// With something that a copy of it tells the user, such as why it has this type.
    pub fn with_remark(&self, remark: String) -> Result<Self> {
        let elements = Elements { remark: Some(remark), ..Elements::clone(&self.0.elements) };
        self.relabelled(self.0.names.clone(), Arc::new(elements))
    }

    /// See [`with_remark`](Self::with_remark).
    pub fn remark(&self) -> Option<&str> {
        self.0.elements.remark.as_deref()
    }

    /// The same numbers in another type, rounded as NumPy does. A read fails at a value that NumPy
    /// would wrap around or make infinite, at NaN for an integer, and at one that would become the
    /// missing value.
    ///
    /// This fails if there is [no such cast](Conversion::cast), or the numbers must be decoded first: they have
    /// the other signedness, or a missing value that would become a `bool`.
    pub fn astype(&self, data_type: DataType) -> Result<Self> {
        self.cast(data_type, Rounding::AsNumPy)
    }

    /// As [`astype`](Self::astype), with another rule for rounding.
    pub fn cast(&self, data_type: DataType, rounding: Rounding) -> Result<Self> {
        if data_type == *self.data_type() {
            return Ok(self.clone());
        }
        let cast = Conversion::cast(self.data_type(), &data_type, rounding)?;
        let (elements, cast) = self.0.elements.cast(cast)?;
        self.converted(cast, elements)
    }

    /// What `conversion` makes of each element. That is another quantity, so `attributes` describe it,
    /// and no value but NaN is missing unless they say so. It fails if `conversion` is for another type.
    pub fn convert(&self, conversion: Conversion, attributes: JsonObject) -> Result<Self> {
        if conversion.source() != self.data_type() {
            return Err(Error::Invalid(format!("{conversion:?} is not for {}", self.data_type())));
        }
        let elements = self.0.elements.converted(&conversion, attributes);
        self.converted(conversion, elements)
    }

    fn converted(&self, conversion: Conversion, elements: Elements) -> Result<Self> {
        let recipe = Recipe::Converted(self.clone(), conversion);
        Self::new(recipe, self.shape(), self.0.names.clone(), Arc::new(elements))
    }
}
