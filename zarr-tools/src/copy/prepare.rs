//! Works out what each node of a plan stores, and refuses a copy that would lose something.

use zarr_array::index::{AxisPart, Resolved};
use zarr_array::meta::OddPart;
use zarr_array::raw::{self, Documents, Member};
use zarr_array::{
    Array, ArrayMetadata, Error, Group, GroupMetadata, Json, JsonObject, Location, Node, Options,
    Result, ZarrFormat,
};

use super::encoded::Route;
use super::node::START_OF_A_FILE;
use super::plan::Edit;
use super::versions::digest;
use super::{CopyPlan, cannot_copy, values};
use crate::blocks::object_shape;
use crate::contents::Stored;
use crate::extras::{Extra, ExtraKind, Inventory, has_hidden_array, inventory, misnamed_chunks};
use crate::members::{can_be_consolidated, is_odd_in};
use crate::{bytes_of, odd, require, size_of};
use zarr_view::{View, xarray};

/// The field of the root's marker that holds the [`plan_digest`].
pub(super) const PLAN: &str = "plan";

/// One node of the copy.
pub(super) struct Planned<'a> {
    /// Its place among all nodes.
    pub number: usize,
    pub source: &'a Member,
    pub location: Location,
    pub documents: Documents,
    /// A handle that writes the copy's chunks before it has a document.
    pub target: Option<Array>,
    /// What goes into that, and by which way.
    pub values: Option<(View, Route)>,
    selection: Option<&'a Resolved>,
    /// The source's objects, if it is an array and its store can list.
    pub stored: Option<Vec<Stored>>,
    /// The keys that are copied as they are, relative to the node.
    pub files: Vec<String>,
    pub consolidation: Consolidation,
    /// What the marker holds, so that a resumed copy is known to be the same.
    pub intent: Json,
    /// The most that copying it could hold, with no limit on its memory.
    pub most_in_memory: u64,
}

/// What becomes of a group's consolidated metadata.
pub(super) enum Consolidation {
    None,
    Renewed,
    /// It, or something that it describes, does not parse.
    AsItIs,
}

/// Lists what each node's folder holds, and checks them all.
pub(super) fn prepare<'a>(
    plan: &'a CopyPlan,
    warnings: &mut Vec<String>,
) -> Result<Vec<Planned<'a>>> {
    let inventories = plan.tasks().map(&plan.members, |_| 0, inventory)?;
    let mut formats = plan.members.iter().flat_map(|it| &it.documents).map(Documents::zarr_format);
    let is_plain = !plan.is_edited
        && plan.edits.is_empty()
        && plan.options.zarr_format.is_none_or(|wanted| formats.all(|format| format == wanted));
    let mut preparer = Preparer { plan, is_plain, warnings };
    let nodes = inventories.into_iter().enumerate().map(|(number, all)| preparer.node(number, all));
    let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
    let digest = plan_digest(&nodes, plan.destination.options());
    if let Some(intent) = nodes[0].intent.as_object_mut() {
        intent.insert(PLAN.into(), digest.into());
    }
    Ok(nodes)
}

struct Preparer<'a, 'w> {
    plan: &'a CopyPlan,
    /// All nodes are copied whole, and none changes its format or layout.
    is_plain: bool,
    warnings: &'w mut Vec<String>,
}

impl<'a> Preparer<'a, '_> {
    fn node(&mut self, number: usize, inventory: Inventory) -> Result<Planned<'a>> {
        static NO_EDIT: Edit = Edit { selection: None, layout: None, attributes: None };
        let plan = self.plan;
        let source = &plan.members[number];
        let edit = plan.edits.get(&source.path).unwrap_or(&NO_EDIT);
        let location = plan.destination.join(&source.path)?;
        let stored = source.documents.as_ref().expect("a sound member has documents");
        if let Some(Err(oddity)) = &stored.v2_attributes {
            return Err(odd(&source.location, oddity));
        }
        let format = plan.options.zarr_format.unwrap_or(stored.zarr_format());
        let (documents, target) = match &source.node {
            Ok(Node::Array(array)) => {
                let (documents, target) = self.array(array, edit, stored, &location, format)?;
                (documents, Some(target))
            }
            Ok(Node::Group(group)) => (self.group(group, edit, stored, &location, format)?, None),
            Err(error) => (self.foreign(source, error, stored, format)?, None),
        };
        let arrays = source.array().zip(target.as_ref());
        let values = arrays.map(|(array, target)| route(array, edit, target)).transpose()?;
        if let Some(remark) = values.as_ref().and_then(|(view, _)| view.remark()) {
            self.warn(&source.location, remark);
        }
        let intent = Json::object([
            ("must_understand", true.into()),
            ("source", source.location.identity().into()),
            ("metadata", documents.parse(&location)?.0),
        ]);
        let mut node = Planned {
            number,
            source,
            location,
            documents,
            target,
            stored: inventory.chunks,
            values,
            selection: edit.selection.as_ref(),
            files: self.files(source, inventory.extras)?,
            consolidation: self.consolidation(source)?,
            intent,
            most_in_memory: 0,
        };
        node.most_in_memory = most_in_memory(&node);
        Ok(node)
    }

    fn warn(&mut self, location: &Location, text: impl std::fmt::Display) {
        self.warnings.push(format!("{:?}: {text}", location.to_string()));
    }

    fn warn_of_extensions(&mut self, location: &Location, extensions: &JsonObject) {
        if !extensions.is_empty() {
            let names = Vec::from_iter(extensions.keys());
            self.warn(location, format!("the fields {names:?} have no place in the other format"));
        }
    }

    /// A node that does not open can only be copied as it is.
    fn foreign(
        &mut self,
        source: &Member,
        error: &Error,
        stored: &Documents,
        format: ZarrFormat,
    ) -> Result<Documents> {
        let is_alone = source.path.is_empty() && !source.is_group();
        if format != stored.zarr_format() || (is_alone && !self.is_plain) {
            return Err(cannot_copy(
                &source.location,
                format!("{error}, so it can only be copied as it is"),
            ));
        }
        if !self.is_plain && !source.is_group() {
            self.warn(&source.location, format!("it is copied as it is, because of {error}"));
        }
        Ok(stored.clone())
    }

    fn group(
        &mut self,
        group: &Group,
        edit: &Edit,
        stored: &Documents,
        location: &Location,
        format: ZarrFormat,
    ) -> Result<Documents> {
        let mut metadata = group.metadata().clone();
        let attributes = edit.attributes.clone();
        let is_same = format == metadata.zarr_format && attributes.is_none();
        if is_same && (self.is_plain || metadata.consolidated.is_none()) {
            return Ok(stored.clone());
        }
        if let Some(oddity) = metadata.oddities.first() {
            return Err(odd(group.location(), oddity));
        }
        if format != metadata.zarr_format {
            self.warn_of_extensions(group.location(), &metadata.extensions);
            metadata = GroupMetadata::new(format);
        }
        metadata.attributes = attributes.unwrap_or_else(|| group.attributes().clone());
        metadata.consolidated = None;
        Documents::of_group(location, &metadata)
    }

    fn array(
        &mut self,
        array: &Array,
        edit: &Edit,
        stored: &Documents,
        location: &Location,
        format: ZarrFormat,
    ) -> Result<(Documents, Array)> {
        let source = array.metadata();
        let metadata = self.new_metadata(array, edit, location, format)?;
        let mut metadata = raw::unannounced(location, metadata)?.metadata().clone();
        let mut documents = stored.clone();
        // Only a whole store of netCDF-C's takes along the marks that give its codecs their meaning.
        let keeps_marks =
            self.is_plain && self.plan.members[0].documents.iter().any(raw::is_from_netcdf);
        if (!keeps_marks && zarr_array::meta::shuffle::spell_out(&mut metadata))
            || metadata != *source
        {
            if format == source.zarr_format() {
                // A field that does not parse could not be written again.
                stored.parse_whole(array.location())?;
            }
            let name = if format == ZarrFormat::V2 { raw::names::V2_ARRAY } else { raw::names::V3 };
            documents = Documents::new(location, name, &metadata.to_json(), &metadata.attributes)?;
        }
        if format != source.zarr_format() {
            self.warn_of_extensions(array.location(), &source.extensions);
            let unclear_fill = source
                .oddity(OddPart::FillValue)
                .map(|oddity| format!("{oddity}, and is not kept"));
            if let Some(loss) = unclear_fill.or(xarray::lost_in_translation(source, &metadata)) {
                self.warn(array.location(), loss);
            }
        } else if metadata.attributes == source.attributes {
            documents.v2_attributes = stored.v2_attributes.clone();
        } else {
            require(array, OddPart::Attributes)?;
        }

        // A chunk is left out only if it would read back with the same bits. Under a null fill
        // value, readers differ on an absent one.
        metadata.exact_fill = true;
        let has_null_fill = metadata.fill_value.is_none() && format == ZarrFormat::V2;
        let location =
            location.clone().with_options(|options| options.write_empty_chunks |= has_null_fill);
        Ok((documents, raw::unannounced(&location, metadata)?))
    }

    fn new_metadata(
        &self,
        array: &Array,
        edit: &Edit,
        location: &Location,
        format: ZarrFormat,
    ) -> Result<ArrayMetadata> {
        let source = edit.cut(array);
        if edit.layout.is_none() && format == source.zarr_format() {
            return Ok(source);
        }
        let metadata = edit.builder(array, &self.plan.options)?.metadata(location, format);
        let metadata = metadata.map_err(|error| cannot_copy(array.location(), error))?;
        if (&metadata.shape, &metadata.data_type) != (&source.shape, &source.data_type) {
            return Err(cannot_copy(array.location(), "a copy keeps the shape and the data type"));
        }
        Ok(metadata)
    }

    fn files(&mut self, source: &Member, extras: Vec<Extra>) -> Result<Vec<String>> {
        if let Some(error) = source.array().and_then(|array| misnamed_chunks(array, &extras))
            && !(self.is_plain && has_hidden_array(&extras))
        {
            return Err(error);
        }
        let mut files = Vec::new();
        let mut outside = 0;
        for extra in extras {
            match extra.kind {
                ExtraKind::Outside => outside += 1,
                ExtraKind::HiddenDocument if !self.is_plain => self.warn(
                    &source.location,
                    format!("{:?} is left out, since it would not describe the copy", extra.name),
                ),
                _ => files.push(extra.name),
            }
        }
        if outside > 0 {
            self.warn(&source.location, format!("{outside} chunks outside its shape are left out"));
        }
        Ok(files)
    }

    fn consolidation(&self, group: &Member) -> Result<Consolidation> {
        if group.consolidated_paths().is_none() && !is_odd_in(group, OddPart::Consolidated) {
            return Ok(Consolidation::None);
        }
        let prefix = format!("{}/", group.path);
        let is_within = |member: &&Member| {
            group.path.is_empty() || member.path == group.path || member.path.starts_with(&prefix)
        };
        match self.plan.members.iter().filter(is_within).find(|member| !can_be_consolidated(member))
        {
            None => Ok(Consolidation::Renewed),
            Some(_) if self.is_plain => Ok(Consolidation::AsItIs),
            Some(member) => Err(cannot_copy(
                &group.location,
                format!(
                    "its consolidated metadata cannot be made anew, because metadata of {:?} does not parse",
                    member.location.to_string()
                ),
            )),
        }
    }
}

/// Fails if the values must be encoded, and cannot be.
fn route(array: &Array, edit: &Edit, target: &Array) -> Result<(View, Route)> {
    let view = edit.values(array)?;
    let route = Route::between(array, &view, target)?;
    if route == Route::Values {
        require(target, OddPart::Encoder)?;
        values::check_memory(array, target)?;
    }
    Ok((view, route))
}

fn most_in_memory(node: &Planned) -> u64 {
    let files = node.files.len() as u64 * START_OF_A_FILE;
    let Some((source, target)) = node.source.array().zip(node.target.as_ref()) else {
        return files;
    };
    let chunks = match (node.route(), &node.stored) {
        (Some(Route::Same | Route::Regroup), Some(stored)) => {
            stored.iter().map(|(_, size)| *size).fold(0, u64::saturating_add)
        }
        _ => size_of(source)
            .saturating_add(bytes_of(target, &object_shape(target)))
            .saturating_mul(2),
    };
    chunks.saturating_add(files)
}

/// A digest of all that decides what a copy stores, except the contents of the source's objects.
fn plan_digest(nodes: &[Planned], options: &Options) -> u64 {
    let of_documents = |documents: &Documents| {
        let attributes = documents.v2_attributes.iter().flatten();
        Json::from_iter(attributes.chain([&documents.main]).map(digest))
    };
    let of_node = |node: &Planned| {
        Json::from(vec![
            Json::from(&*node.source.path),
            node.source.documents.as_ref().map(of_documents).into(),
            of_documents(&node.documents),
            node.selection.map(indices).into(),
            node.files.clone().into(),
            matches!(node.consolidation, Consolidation::None).into(),
        ])
    };
    let Options { write_empty_chunks, exact_bytes, inner_order, .. } = options;
    let nodes = Json::from_iter(nodes.iter().map(of_node));
    digest(format!("{write_empty_chunks} {exact_bytes} {inner_order:?} {nodes}"))
}

/// What tells `selection` from another of its shape.
fn indices(selection: &Resolved) -> Json {
    let part = selection.clone().into_part();
    let along = |axis: AxisPart| match axis.as_slice() {
        Some(slice) => format!("{}::{}", slice.start, slice.step).into(),
        None => Json::from_iter(axis.indices().map(|(index, place)| vec![index, place])),
    };
    part.axes().into_iter().flatten().map(along).collect()
}
