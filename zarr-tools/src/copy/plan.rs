//! A copy as a value, which its caller and the conventions above edit before it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zarr_array::index::{Resolved, Transform};
use zarr_array::raw::{self, Member};
use zarr_array::{
    Array, ArrayBuilder, ArrayMetadata, Error, Group, IntoLocation, JsonObject, Location, Node,
    Result, Selection, ZarrFormat,
};

use super::cannot_copy;
use super::versions::Versions;
use crate::check_name;
use crate::members::{live_members, sound};
use zarr_view::{View, xarray};

/// How to copy. The memory and the scratch folder are among the [options](zarr_array::Options) of
/// the destination. Chunks that are not decoded get an eighth of that memory, and fewer threads work
/// if it has no room for all.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CopyOptions {
    /// The format of the copy. By default each node keeps its own.
    pub zarr_format: Option<ZarrFormat>,
    /// Removes a Zarr node that is at the destination.
    pub overwrite: bool,
    /// Goes on with an unfinished copy of the same source and plan, if there is one. An array whose
    /// chunks have changed since, or may have, is copied anew. Any other change is an error.
    pub resume: bool,
}

/// What a copy will store. At first that is all [`members`](crate::members) of the source as they
/// are, and the files beside them. Nothing is written before [`run`](Self::run).
#[derive(Debug)]
pub struct CopyPlan {
    pub(super) source: Location,
    pub(super) destination: Location,
    pub(super) options: CopyOptions,
    pub(super) members: Vec<Member>,
    /// By the path of the member.
    pub(super) edits: BTreeMap<String, Edit>,
    /// The nodes have been chosen, or a layout asked for, even if that has changed nothing.
    pub(super) is_edited: bool,
    /// The members are read through this.
    pub(super) versions: Arc<Versions>,
    pub(super) warnings: Vec<String>,
}

/// How one node differs from its source.
#[derive(Debug, Default)]
pub(super) struct Edit {
    /// The part of an array that is copied, unless that is all of it.
    pub selection: Option<Resolved>,
    pub layout: Option<ArrayBuilder>,
    /// Those of a group.
    pub attributes: Option<JsonObject>,
}

impl CopyPlan {
    /// Finds the nodes at and below `source`. They need not open.
    ///
    /// # Errors
    ///
    /// If the two may [overlap](crate::check_apart), [`Error::NotFound`] or the source's own
    /// error if that is no sound node, and if the destination is read-only or has a
    /// [wrong name](check_name).
    pub fn new(
        source: impl IntoLocation,
        destination: impl IntoLocation,
        options: &CopyOptions,
    ) -> Result<Self> {
        let source = &source.into_location()?;
        let destination = &destination.into_location()?;
        destination.check_writable()?;
        crate::check_apart(source, destination, options.overwrite)?;
        check_name(destination)?;
        let versions = Arc::new(Versions::of(source));
        let mut members = live_members(&source.through(versions.clone()))?.into_iter();
        let root = members.next().map(sound).transpose()?;
        Ok(Self {
            source: source.clone(),
            destination: destination.clone().with_options(|own| own.single_writer = true),
            options: options.clone(),
            members: root.into_iter().chain(members).collect(),
            edits: BTreeMap::new(),
            is_edited: false,
            versions,
            warnings: Vec::new(),
        })
    }

    /// What is copied.
    pub fn source(&self) -> &Location {
        &self.source
    }

    /// Those that the plan was made with.
    pub fn options(&self) -> &CopyOptions {
        &self.options
    }

    /// The nodes that are copied, each group before its members.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Leaves out the nodes below the source whose paths `keep` refuses. A group stays as long as a
    /// node below it does.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let mut kept = BTreeSet::from([String::new()]);
        for Member { path, .. } in
            self.members.iter().filter(|it| !it.path.is_empty() && keep(&it.path))
        {
            kept.extend(path.match_indices('/').map(|(at, _)| path[..at].to_owned()));
            kept.insert(path.clone());
        }
        self.members.retain(|member| kept.contains(&member.path));
        self.is_edited = true;
    }

    /// Copies only the part of each array that `select` gives, if it gives one.
    ///
    /// # Errors
    ///
    /// [`Error::Selection`] if a part does not fit its array. [`Error::CannotCopy`] if it drops an
    /// axis, or if the array has been given a part or [laid out](Self::lay_out) already.
    pub fn select(&mut self, mut select: impl FnMut(&Array) -> Option<Selection>) -> Result<()> {
        for (path, array) in arrays(&self.members) {
            let Some(selection) = select(array) else { continue };
            let selection = selection.resolve(array.grid())?;
            if selection.shape().len() != array.shape().len()
                || selection.clone().into_part().axes().is_none()
            {
                return Err(cannot_copy(array.location(), "the selection must keep every axis"));
            }
            if self.edits.contains_key(path) {
                return Err(cannot_copy(array.location(), "select once, and before any layout"));
            }
            self.edits
                .insert(path.to_owned(), Edit { selection: Some(selection), ..Edit::default() });
        }
        Ok(())
    }

    /// Changes the chunks, codecs or attributes of the arrays. `change` is given each array of the
    /// source, and the builder of its copy as the plan has it so far.
    ///
    /// # Errors
    ///
    /// [`Error::CannotCopy`] if an array cannot be described in the new format.
    pub fn lay_out(
        &mut self,
        mut change: impl FnMut(&Array, ArrayBuilder) -> ArrayBuilder,
    ) -> Result<()> {
        for (path, array) in arrays(&self.members) {
            let edit = self.edits.entry(path.to_owned()).or_default();
            edit.layout = Some(change(array, edit.builder(array, &self.options)?));
        }
        self.is_edited = true;
        Ok(())
    }

    /// Changes the attributes of the groups. `change` is given each group of the source, and the
    /// attributes of its copy as the plan has them so far. It returns new ones, unless they stay.
    pub fn set_group_attributes(
        &mut self,
        mut change: impl FnMut(&Group, &JsonObject) -> Option<JsonObject>,
    ) {
        for member in &self.members {
            let Ok(Node::Group(group)) = &member.node else { continue };
            let so_far = self.edits.get(&member.path).and_then(|edit| edit.attributes.as_ref());
            if let Some(new) = change(group, so_far.unwrap_or(group.attributes())) {
                self.edits.entry(member.path.clone()).or_default().attributes = Some(new);
            }
        }
    }

    /// Adds to what [`run`](Self::run) returns for the user.
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
    }
}

fn arrays(members: &[Member]) -> impl Iterator<Item = (&str, &Array)> {
    members.iter().filter_map(|member| Some((&*member.path, member.array()?)))
}

impl Edit {
    /// The metadata of `array`, cut to the selection.
    pub fn cut(&self, array: &Array) -> ArrayMetadata {
        let mut metadata = array.metadata().clone();
        let Some(selection) = &self.selection else { return metadata };
        let part = selection.clone().into_part();
        for (axis, taken) in part.axes().into_iter().flatten().enumerate() {
            let length = selection.shape()[axis];
            if length != array.shape()[axis] {
                let is_start = taken.as_slice().is_some_and(|it| it.start == 0 && it.step == 1);
                raw::cut_axis(&mut metadata, axis, length, is_start);
            }
        }
        metadata
    }

    /// What is copied of `array`.
    pub fn values(&self, array: &Array) -> Result<View> {
        let Some(selection) = &self.selection else { return Ok(View::of(array)) };
        View::of(array).transform(Transform::of(array.shape(), selection))
    }

    pub fn builder(&self, array: &Array, options: &CopyOptions) -> Result<ArrayBuilder> {
        let format = options.zarr_format.unwrap_or(array.metadata().zarr_format());
        let like = || xarray::like(&self.cut(array), format);
        let builder = self.layout.clone().map_or_else(like, Ok);
        builder.map_err(|error: Error| cannot_copy(array.location(), error))
    }
}
