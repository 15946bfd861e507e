//! The handle to an array. Reading and writing begin in `access.rs`, and resizing is in `write/`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use zarr_grid::{ChunkGrid, DimensionGrid};
use zarr_meta::{ArrayMetadata, DataType, JsonObject};

use crate::document::{Documents, Guess, STREAM_RECORD};
use crate::driver::{self, Io};
use crate::group::{outdated_copies, refresh_copies_or_warn};
use crate::state::State;
use crate::{IntoLocation, Location, Node, Result, Selection};

/// An open array. Clones are cheap, and a handle can be shared between threads.
///
/// A handle keeps the shape and attributes that it last saw. [`refresh`](Self::refresh) shows it
/// what others have changed.
///
/// Every call that reaches the store fails if a request does, if its [`Monitor`](crate::Monitor) is
/// cancelled, or with [`Stale`](crate::Error::Stale) if the array has been deleted or replaced. Reads
/// and writes also fail if it has shrunk or got another packing. A call that changes something fails
/// in a read-only store, and if other writers keep it waiting past the
/// [timeout](crate::Options::conflict_timeout). Each method says when else it does.
#[derive(Clone)]
pub struct Array {
    pub(crate) state: Arc<State>,
    /// The dimensions by which axes grow, in place of those that the array remembers.
    pub(crate) attached: BTreeMap<usize, Arc<dyn DimensionGrid>>,
    pub(crate) warning: Option<Arc<str>>,
}

impl fmt::Debug for Array {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Array")
            .field("location", &self.location().to_string())
            .field("shape", &self.shape())
            .field("data_type", &format_args!("{}", self.data_type()))
            .finish_non_exhaustive()
    }
}

impl Array {
    /// Opens the v3 or v2 array at a path, a URL or a store. Nothing is written. It fails if there is
    /// no array, if its metadata is invalid or needs a missing feature, or if it is an unfinished
    /// copy.
    pub fn open(location: impl IntoLocation) -> Result<Self> {
        let location = location.into_location()?;
        Node::open_as(&location, Guess::Array, "array")?.into_array()
    }

    /// Creates an empty array from finished metadata, such as another array's. It fails if the
    /// metadata or its codecs cannot be used, if a node or chunks are in the way, or if the group
    /// above is in the other format.
    pub fn create_with(location: impl IntoLocation, metadata: ArrayMetadata) -> Result<Self> {
        Self::create_at(&location.into_location()?, metadata, false)
    }

    /// As [`create_with`](Self::create_with), but first removes a Zarr node that is there. It fails
    /// as that does, except that the node is not in its way.
    pub fn overwrite(location: impl IntoLocation, metadata: ArrayMetadata) -> Result<Self> {
        Self::create_at(&location.into_location()?, metadata, true)
    }

    fn create_at(location: &Location, metadata: ArrayMetadata, overwrite: bool) -> Result<Self> {
        driver::run(location, async |io| Self::store_new(io, location, metadata, overwrite).await)
    }

    pub(crate) async fn store_new(
        io: Io<'_>,
        location: &Location,
        mut metadata: ArrayMetadata,
        overwrite: bool,
    ) -> Result<Self> {
        // Metadata from another array may say how far that one has been filled.
        metadata.attributes.shift_remove(STREAM_RECORD);
        let mut state = State::strict(location, metadata)?;
        let documents = Documents::of_array(location, &state.metadata)?;
        let warning = documents.create(io, location, overwrite, None).await?;
        state.document = Some(documents.main);
        Ok(Self { warning, ..Self::from_state(state) })
    }

    pub(crate) fn from_state(state: State) -> Self {
        Self { state: Arc::new(state), attached: BTreeMap::new(), warning: None }
    }

    /// Reads the metadata again. It fails as [`open`](Self::open) does.
    pub fn refresh(&mut self) -> Result<()> {
        self.state = Self::open(self.location())?.state;
        Ok(())
    }

    /// What the user should be told about this handle's creation or last change, although that
    /// succeeded: that a group's consolidated metadata could not be brought up to date.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Where the array is.
    pub fn location(&self) -> &Location {
        &self.state.location
    }

    /// All that is stored about the array.
    pub fn metadata(&self) -> &ArrayMetadata {
        &self.state.metadata
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[u64] {
        &self.metadata().shape
    }

    /// The type of the elements.
    pub fn data_type(&self) -> &DataType {
        &self.metadata().data_type
    }

    /// The grid of stored objects: shards if the array is sharded, otherwise chunks.
    pub fn grid(&self) -> &ChunkGrid {
        &self.state.grid
    }

    /// The user's attributes. They are empty if they do not parse, which the metadata's
    /// [`oddities`](ArrayMetadata::oddities) then say.
    pub fn attributes(&self) -> &JsonObject {
        &self.metadata().attributes
    }

    /// The shape of what `selection` gives. It fails if that does not fit the array.
    pub fn shape_of(&self, selection: &Selection) -> Result<Vec<u64>> {
        Ok(selection.resolve(self.grid())?.shape().to_vec())
    }

    /// Changes the attributes that are stored now, so that other handles' changes stand.
    /// `change` runs again if another writer comes in between.
    ///
    /// It fails if the stored attributes do not parse.
    pub fn update_attributes(&mut self, mut change: impl FnMut(&mut JsonObject)) -> Result<()> {
        self.store_attributes(&mut change)
    }

    fn store_attributes(&mut self, change: &mut dyn FnMut(&mut JsonObject)) -> Result<()> {
        let location = self.location().clone();
        driver::run(&location, async |io| {
            let stored = self.state.with_attributes(io, change).await?;
            self.adopt(io, stored).await;
            Ok(())
        })
    }

    /// Takes on a state that was just stored, and brings its consolidated copies up to date.
    pub(crate) async fn adopt(&mut self, io: Io<'_>, stored: Arc<State>) {
        self.state = stored;
        self.warning = Some(outdated_copies(self.location(), "the call was cut short").into());
        let format = self.metadata().zarr_format();
        self.warning = refresh_copies_or_warn(io, self.location(), format).await;
    }
}
