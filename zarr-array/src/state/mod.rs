//! An array's metadata, compiled for use.

mod freshness;
mod stalls;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use zarr_grid::{ChunkGrid, Edges, Run};
use zarr_meta::{ArrayMetadata, Json, JsonObject, OddPart, Oddity, ZarrFormat};
use zarr_shard::Layout;

use self::freshness::Freshness;
pub(crate) use self::freshness::{Fingerprints, Found, Look};
use self::stalls::Stalls;
use crate::document::{self, Documents, Metadata, Update};
use crate::driver::Io;
use crate::{Error, Location, Result, Staleness};
use zarr_memory::CacheScope;

/// What a handle knows of its array. It never changes: a change makes a new one.
#[derive(Debug)]
pub(crate) struct State {
    pub location: Location,
    pub metadata: ArrayMetadata,
    pub grid: ChunkGrid,
    pub layout: Arc<Layout>,
    pub cache: CacheScope,
    /// By which the cache of decoded chunks knows the array.
    pub number_in_cache: OnceLock<u64>,
    pub stalls: Stalls,
    pub freshness: Freshness,
    /// The bytes of the array's own document. `None` if this came from a consolidated copy.
    pub document: Option<Bytes>,
    /// A new array, such as the target of a copy, whose document is stored only at the end.
    pub is_unannounced: bool,
}

impl State {
    /// Checks stored metadata, and brings its codecs into zarr-python's form.
    pub fn new(
        location: &Location,
        metadata: ArrayMetadata,
        document: Option<Bytes>,
    ) -> Result<Self> {
        Self::compile(location, metadata, document, true)
    }

    /// The same for a new array, in which nothing may be odd.
    pub fn strict(location: &Location, metadata: ArrayMetadata) -> Result<Self> {
        Error::refuse(location, metadata.oddities.first())?;
        Self::compile(location, metadata, None, false)
    }

    fn compile(
        location: &Location,
        mut metadata: ArrayMetadata,
        document: Option<Bytes>,
        lenient: bool,
    ) -> Result<Self> {
        let name = document::array_document(metadata.zarr_format());
        let options = location.options();
        metadata.validate().map_err(document::invalid(location, name))?;
        let layout = Layout::new(&mut metadata, &options.layout(lenient))
            .map_err(|cause| Error::Codecs { key: location.key(name), cause })?;
        metadata.oddities.retain(|oddity| oddity.part != OddPart::Encoder);
        if let Err(error) = layout.check_encoder() {
            metadata.oddities.push(Oddity::new(OddPart::Encoder, error));
        }
        Ok(Self {
            layout,
            grid: ChunkGrid::from_edges(&metadata.shape, &metadata.grid.axes)?,
            cache: CacheScope::new(&options.cache, !location.is_remote()),
            number_in_cache: OnceLock::new(),
            stalls: Stalls::new(&**location.store()),
            freshness: Freshness::new(document.is_some() || !lenient),
            location: location.clone(),
            is_unannounced: false,
            metadata,
            document,
        })
    }

    /// The state for changed metadata. It shares the layout, and with it the inner chunk orders,
    /// if the codecs are the same.
    pub fn successor(&self, metadata: ArrayMetadata, document: Option<Bytes>) -> Result<Self> {
        let mut next = Self::new(&self.location, metadata, document)?;
        if next.metadata.encodes_like(&self.metadata) {
            next.layout = self.layout.clone();
        }
        Ok(next)
    }

    /// Fails if the metadata is odd in `part`.
    pub fn require(&self, part: OddPart) -> Result<()> {
        Error::refuse(&self.location, self.metadata.oddity(part))
    }

    /// Fails if a field of the document does not parse, so that it could not be written again.
    pub fn check_rewritable(&self) -> Result<()> {
        match &self.document {
            Some(text) if !self.metadata.oddities.is_empty() => Json::parse(text)
                .map(drop)
                .map_err(document::invalid(&self.location, self.document_name())),
            _ => Ok(()),
        }
    }

    pub fn document_name(&self) -> &'static str {
        document::array_document(self.metadata.zarr_format())
    }

    pub fn update(&self) -> Update<'_> {
        Update::of(&self.location, self.document_name())
    }

    /// The shape, and how far each axis's list of edges reaches.
    pub fn outline(&self) -> Vec<u64> {
        let reach = |edges: &Edges| match edges {
            Edges::Fixed(_) => 0,
            Edges::Runs(runs) => Run::total(runs).unwrap_or(u64::MAX),
        };
        let ArrayMetadata { shape, grid, .. } = &self.metadata;
        shape.iter().copied().chain(grid.axes.iter().map(reach)).collect()
    }

    pub fn key(&self, chunk: &[u64]) -> String {
        let name = self.metadata.key_encoding.key(chunk);
        if self.location.path().is_empty() { name } else { self.location.key(&name) }
    }

    /// The name under which resizes and appends take turns.
    pub fn resize_lock(&self) -> String {
        self.location.key(".resize")
    }

    pub fn stale(&self, change: Staleness) -> Error {
        let may_be_consolidated = self.document.is_none();
        Error::Stale { location: self.location.to_string(), change, may_be_consolidated }
    }

    /// The state that is stored now. v2's attributes are not read again.
    pub async fn current(self: &Arc<Self>, io: Io<'_>) -> Result<Arc<Self>> {
        if self.is_unannounced {
            return Ok(self.clone());
        }
        let name = self.document_name();
        let fingerprint = document::fingerprint(&self.location, name);
        let stored = document::fetch(io, &self.location, name).await?;
        let stored = stored.ok_or_else(|| self.stale(Staleness::Deleted))?;
        if self.document.as_ref() == Some(&stored.bytes) {
            self.freshness.note_document(fingerprint.filter(|_| name == document::V3));
            return Ok(self.clone());
        }
        let documents = Documents::of_main(name, stored.bytes);
        let metadata = self.interpret(documents.parse(&self.location)?)?;
        self.successor(metadata, Some(documents.main)).map(Arc::new)
    }

    fn interpret(&self, parsed: (Json, Vec<Oddity>)) -> Result<ArrayMetadata> {
        let name = self.document_name();
        let v2_attributes = match self.metadata.oddity(OddPart::Attributes) {
            _ if name == document::V3 => Ok(Default::default()),
            Some(oddity) => Err(oddity.clone()),
            None => Ok(self.metadata.attributes.clone()),
        };
        match document::interpret(&self.location, name, parsed, v2_attributes)? {
            Metadata::Array(mut metadata) => {
                match zarr_meta::shuffle::settle_like(&self.metadata, &mut metadata) {
                    true => Ok(metadata),
                    false => Err(self.stale(Staleness::Replaced)),
                }
            }
            Metadata::Group(_) => Err(self.stale(Staleness::Deleted)),
        }
    }

    /// Applies `change` to the metadata that is stored now, and returns the new state. `change`
    /// says whether there is anything to store.
    pub async fn modify(
        &self,
        io: Io<'_>,
        update: Update<'_>,
        mut change: impl FnMut(&mut ArrayMetadata) -> Result<bool>,
    ) -> Result<Arc<Self>> {
        let mut modified = None;
        let change = |stored: Option<Json>| {
            let stored = stored.ok_or_else(|| self.stale(Staleness::Deleted))?;
            let mut metadata = self.interpret((stored, Vec::new()))?;
            let has_changed = change(&mut metadata)?;
            let next = modified.insert(self.successor(metadata, None)?);
            Ok(has_changed.then(|| next.metadata.to_json()))
        };
        let document = update.apply(io, change).await?;
        let modified = modified.ok_or_else(|| self.stale(Staleness::Deleted))?;
        Ok(Arc::new(Self { document, freshness: Freshness::new(true), ..modified }))
    }

    /// Applies `change` to the attributes that are stored now, and returns the new state.
    pub async fn with_attributes(
        self: &Arc<Self>,
        io: Io<'_>,
        mut change: impl FnMut(&mut JsonObject),
    ) -> Result<Arc<Self>> {
        if self.metadata.zarr_format() == ZarrFormat::V3 {
            let change = |metadata: &mut ArrayMetadata| {
                Error::refuse(&self.location, metadata.oddity(OddPart::Attributes))?;
                change(&mut metadata.attributes);
                Ok(true)
            };
            return self.modify(io, self.update(), change).await;
        }
        let current = self.current(io).await?;
        let mut metadata = current.metadata.clone();
        metadata.attributes = document::update_v2_attributes(io, &self.location, change).await?;
        metadata.oddities.retain(|oddity| oddity.part != OddPart::Attributes);
        Ok(Arc::new(current.successor(metadata, current.document.clone())?))
    }
}
