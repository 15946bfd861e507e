//! Creates an array together with its values, so that it never exists without them.

use std::sync::Arc;

use zarr_index::Selection;
use zarr_meta::ArrayMetadata;
use zarr_store::{ByteRange, Condition, Fetched, Store, Version, Writable};

use crate::document::Documents;
use crate::driver::{self, Io};
use crate::group::refresh_copies_or_warn;
use crate::state::State;
use crate::write::Writer;
use crate::{Array, Error, Input, Location, Result, ValuesRef, remove};

/// A new array that every reader refuses as an unfinished copy, also after a crash.
/// See [`ArrayBuilder::create_unfinished`](crate::ArrayBuilder::create_unfinished).
#[derive(Debug)]
#[must_use = "call `finish` to let readers see the array"]
pub struct UnfinishedArray {
    target: Array,
    documents: Documents,
}

impl UnfinishedArray {
    pub(super) async fn create(
        io: Io<'_>,
        location: &Location,
        metadata: ArrayMetadata,
        overwrite: bool,
    ) -> Result<Self> {
        let state = unannounced(location, metadata)?;
        let documents = Documents::of_array(location, &state.metadata)?;
        documents.create(io, location, overwrite, Some("values in memory".into())).await?;
        Ok(Self { target: Array::from_state(state), documents })
    }

    /// See [`Array::write`]. It fails as that does.
    pub fn write(&self, selection: impl Into<Selection>, values: impl Input) -> Result<()> {
        self.target.write(selection, values)
    }

    /// Stores the array's metadata, so that it opens. It fails if a request to the store does.
    pub fn finish(self) -> Result<Array> {
        driver::run(self.target.location(), async |io| self.announce(io).await)
    }

    async fn announce(&self, io: Io<'_>) -> Result<Array> {
        let location = self.target.location();
        io.sync_all(location, location.path()).await?;
        self.documents.replace_marker(io, location).await?;
        let warning = refresh_copies_or_warn(io, location, self.documents.zarr_format()).await;
        let mut state = State::strict(location, self.target.metadata().clone())?;
        state.document = Some(self.documents.main.clone());
        Ok(Array { warning, ..Array::from_state(state) })
    }
}

fn unannounced(location: &Location, metadata: ArrayMetadata) -> Result<State> {
    let mut state = State::strict(location, metadata)?;
    state.is_unannounced = true;
    Ok(state)
}

pub(super) async fn create(
    io: Io<'_>,
    location: &Location,
    metadata: ArrayMetadata,
    overwrite: bool,
    values: &ValuesRef<'_>,
) -> Result<Array> {
    let nowhere = Location::new(Nowhere).join(location.path())?;
    let nowhere = nowhere.with_options(|options| *options = location.options().clone());
    let state = State::strict(location, metadata.clone())?;
    let part = &values.pair(Selection::from(..).resolve(&state.grid)?)?;
    let write_to = async |target: &Arc<State>| {
        Writer::new(target).write(io, part, values.cells(), target.expect(io, part)).await
    };
    if overwrite && Documents::fetch_main(io, location).await?.is_some() {
        // Only encoding the values shows that they can be encoded.
        write_to(&Arc::new(unannounced(&nowhere, metadata.clone())?)).await?;
    }
    let unfinished = UnfinishedArray::create(io, location, metadata, overwrite).await?;
    if let Err(error) = write_to(&unfinished.target.state).await {
        if !matches!(error, Error::Cancelled) {
            // If this fails too, the marker stays.
            let _ = remove::remove_node(io, location).await;
        }
        return Err(error);
    }
    unfinished.announce(io).await
}

/// Takes every write, and keeps nothing.
#[derive(Debug)]
struct Nowhere;

type Answer<T> = Result<T, zarr_store::Error>;

impl Store for Nowhere {
    fn get(&self, _: &str, _: ByteRange, _: Option<&Version>) -> Answer<Option<Fetched>> {
        Ok(None)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }
}

impl Writable for Nowhere {
    fn put(&self, _: &str, _: &[&[u8]], _: Condition) -> Answer<()> {
        Ok(())
    }

    fn delete(&self, _: &str, _: Condition) -> Answer<()> {
        Ok(())
    }
}
