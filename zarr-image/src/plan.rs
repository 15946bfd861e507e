//! Decides the levels and the attributes of a new image, before anything is written.

use zarr_array::meta::{Encoding, KeyEncoding, OddPart, peel};
use zarr_array::store::MemoryStore;
use zarr_array::{
    Array, ArrayBuilder, CodecSpec, DataType, DeferredConsolidation, Error, Group, GroupMetadata,
    Json, JsonObject, Location, Result, ZarrFormat,
};
use zarr_dataset::Variable;
use zarr_view::xarray::Xarray;
use zarr_view::{Reducer, View};

use crate::axes::{self, Axis};
use crate::first::{First, Step, reordered};
use crate::level::CROP;
use crate::multiscale;
use crate::ome::{Dialect, MULTISCALES};
use crate::place::{self, list_labels};
use crate::reduce::{halved_shape, reducer};
use crate::seed::Seed;
use crate::tiling::{Tiling, Wishes};
use crate::{Image, ImageOptions, Method, channels, invalid};

/// A new image's levels and attributes. All fields but `source` are in the order of the image's axes.
pub(crate) struct Plan {
    pub source: Array,
    /// For each axis of the image, its number in the source.
    order: Vec<usize>,
    /// The values of the first level.
    pub values: View,
    pub reducer: Reducer,
    pub levels: Vec<PlannedLevel>,
    pub format: ZarrFormat,
    pub dialect: Dialect,
    /// Notes for the user on what the image loses of its source.
    pub remarks: Vec<String>,
    first: First,
    attributes: JsonObject,
    /// The image that these labels are added to, and their name in it.
    host: Option<(Image, String)>,
}

pub(crate) struct PlannedLevel {
    pub shape: Vec<u64>,
    /// The axes that are half as long as in the level before.
    pub halved: Step,
    pub tiling: Tiling,
    pub builder: ArrayBuilder,
    pub fill_value: Option<Vec<u8>>,
}

const MEANING: [&str; 7] = [
    "_ARRAY_DIMENSIONS",
    "_FillValue",
    "_Unsigned",
    "add_offset",
    "missing_value",
    "scale_factor",
    "units",
];

/// For each level after the first, the names of the axes that it halves.
type Halvings = Vec<Vec<String>>;

/// The dialect of the labels of an image, and of their list.
pub(crate) fn labels_dialect(dialect: &Dialect) -> Dialect {
    if *dialect == Dialect::SpatialData { Dialect::Plain } else { dialect.clone() }
}

impl Plan {
    pub fn new(mut seed: Seed, destination: &Location, options: &ImageOptions) -> Result<Self> {
        place::check(destination)?;
        let wishes = Wishes::new(&options.layout, &axes::names(&seed.axes))?;
        let Some((host, name)) = Image::host_of(destination) else {
            return Self::build(seed, destination, options, &wishes, None);
        };
        let format = host.group().metadata().zarr_format;
        let count = host.levels().len();
        if options.zarr_format.is_some_and(|given| given != format)
            || options.levels.is_some_and(|given| given != count)
        {
            let cause =
                format!("labels must have the Zarr format and the {count} levels of their image");
            return Err(invalid(destination, cause));
        }
        seed.mark_as_labels();
        let halvings =
            host.halvings()?.into_iter().map(|halved| names_of(host.axes(), &halved)).collect();
        let options = ImageOptions { zarr_format: Some(format), ..options.clone() };
        let like_host = Some((halvings, labels_dialect(&host.ome.dialect())));
        let plan = Self::build(seed, destination, &options, &wishes, like_host)?;
        Ok(Self { host: Some((host, name)), ..plan })
    }

    /// The plan for `labels` of the source `image`. They get the new image's position and its halvings.
    pub fn for_labels(
        &self,
        image: &Image,
        labels: &Image,
        destination: &Location,
        options: &ImageOptions,
    ) -> Result<Self> {
        let mut seed = Seed::of_image(labels);
        seed.mark_as_labels();
        let mut back = Vec::from_iter(0..self.order.len());
        back.sort_by_key(|&axis| self.order[axis]);
        let axes = reordered(&self.first.axes, &back);
        seed.follow(image, &axes, &self.first.placement.reordered(&back));
        let names = axes::names(&axes);
        let method = Some(self.reducer.method()).filter(|method| *method != Method::Mean);
        let halvings = self.levels[1..].iter().map(|it| names_of(&self.first.axes, &it.halved));
        let like_host = Some((halvings.collect(), labels_dialect(&self.dialect)));
        let wishes = Wishes::new(&options.layout, &names)?;
        let options = ImageOptions { method, ..options.clone() };
        Self::build(seed, destination, &options, &wishes, like_host)
    }

    /// Labels take their halvings and their dialect from their image, as `like_host`.
    fn build(
        seed: Seed,
        destination: &Location,
        options: &ImageOptions,
        wishes: &Wishes,
        like_host: Option<(Halvings, Dialect)>,
    ) -> Result<Self> {
        let mut order = Vec::from_iter(0..seed.axes.len());
        order.sort_by_key(|&axis| seed.axes[axis].precedence());
        let first = First::new(&seed, &order)?;
        let method = choose_method(&seed, options.method)?;
        let reducer = reducer(&seed.array, method)?;
        let steps = match &like_host {
            Some((halvings, _)) => first.steps_by_name(halvings),
            None => first.steps(options.levels)?,
        };
        let format = options.zarr_format.unwrap_or(ZarrFormat::V3);
        let Seed { array: source, mut ome, multiscale, linked, mut remarks, .. } = seed;

        // The source's dialect stays only if that keeps its other coordinate systems.
        let own = ome.dialect();
        let systems = multiscale::other_systems(&multiscale, &own);
        let keeps_systems = systems.is_some()
            && linked.is_some_and(|(axes, placement)| {
                axes == first.axes && placement == first.placement
            })
            && own.exists_in(format)
            && like_host.as_ref().is_none_or(|(_, dialect)| *dialect == own);
        let links = keeps_systems.then(|| multiscale::transformations(&multiscale, &own).1);
        remarks.extend(
            systems.filter(|_| !keeps_systems).map(|lost| format!("the pyramid leaves out {lost}")),
        );
        let dialect = like_host
            .map(|(_, dialect)| dialect)
            .or(keeps_systems.then_some(own))
            .unwrap_or_default();

        let multiscale = first.multiscale(&multiscale, links, &dialect, &steps, method);
        ome.fields.insert(MULTISCALES.into(), vec![multiscale].into());
        channels::complete(&mut ome, source.data_type());
        let attributes = ome.into_attributes(format, &dialect).map_err(Error::Invalid)?;
        let extensions = source.metadata().extensions.keys().filter(|name| !name.starts_with('_'));
        remarks.extend(extensions.map(|name| format!("the array's field {name:?} is left out")));

        let mut plan = Self {
            values: View::of(&source).transpose(&order)?,
            source,
            order,
            reducer,
            levels: Vec::new(),
            format,
            dialect,
            remarks,
            first,
            attributes,
            host: None,
        };
        plan.add_levels(steps, wishes, destination, options)?;
        Ok(plan)
    }

    fn add_levels(
        &mut self,
        steps: Vec<Step>,
        wishes: &Wishes,
        destination: &Location,
        options: &ImageOptions,
    ) -> Result<()> {
        let Tiling { chunks, shards } = Tiling::of(&self.source);
        let shards = shards.filter(|_| self.format == ZarrFormat::V3);
        let in_order = |lengths: Vec<u64>| reordered(&lengths, &self.order);
        let own = Tiling { chunks: in_order(chunks), shards: shards.map(in_order) };
        let names = axes::names(&self.first.axes);
        let compressors =
            options.compressors.clone().or_else(|| compressors_for(&self.source, self.format));
        let mut shape = self.first.shape.clone();
        for halved in std::iter::once(vec![false; shape.len()]).chain(steps) {
            shape = halved_shape(&shape, &halved);
            let tiling = own.fit(wishes, &names, &shape, &self.first.shape);
            let mut builder = tiling.apply(self.like_source(&shape)?);
            if let Some(compressors) = &compressors {
                builder = builder.compressors(compressors.clone());
            }
            let builder = as_level(builder, &self.source, &names, self.format);
            // It is created in memory, so that nothing is overwritten for a plan that cannot work.
            let memory = Location::new(MemoryStore::default());
            let memory = memory.with_options(|options| *options = destination.options().clone());
            let fill_value = builder.clone().create(memory)?.metadata().fill_value.clone();
            let level = PlannedLevel { shape: shape.clone(), halved, tiling, builder, fill_value };
            self.levels.push(level);
        }
        Ok(())
    }

    /// A builder for a level. The first level gets all the source's attributes, and the others only
    /// those that say what values mean.
    fn like_source(&self, shape: &[u64]) -> Result<ArrayBuilder> {
        let mut model = self.source.metadata().clone();
        if let Some(oddity) = model.oddity(OddPart::FillValue).or(model.oddity(OddPart::Attributes))
        {
            return Err(invalid(self.source.location(), oddity));
        }
        model.oddities.clear();
        model.shape = shape.to_vec();
        model.extensions.clear();
        let is_kept = |name: &str| self.levels.is_empty() || MEANING.contains(&name);
        model.attributes.retain(|name, _| is_kept(name) && name != CROP);
        if !self.order.is_sorted() {
            model.attributes.shift_remove(zarr_array::StreamWriter::ATTRIBUTE);
        }
        zarr_view::xarray::like(&model, self.format)
    }

    /// The group is no image until it is [announced](Self::announce). Consolidated metadata above
    /// it waits for that too.
    pub fn create_group(
        &self,
        location: &Location,
        overwrite: bool,
    ) -> Result<(Group, DeferredConsolidation)> {
        zarr_tools::check_name(location)?;
        if let Some((host, name)) = &self.host {
            let is_listed = host.labels()?.contains(name);
            list_labels(host.group(), &self.dialect, name, is_listed && !overwrite)?;
        }
        let metadata = GroupMetadata::new(self.format);
        let create = if overwrite { Group::overwrite } else { Group::create_with };
        let group = create(location, metadata)?;
        let deferred = group.defer_consolidation();
        Ok((group, deferred))
    }

    /// Returns a warning for the user.
    pub fn announce(
        &self,
        mut group: Group,
        deferred: DeferredConsolidation,
    ) -> Result<Option<String>> {
        group.edit_attributes(&self.attributes, &[])?;
        deferred.finish()?;
        if let Some((host, name)) = &self.host {
            list_labels(host.group(), &self.dialect, name, true)?;
        }
        Ok(group.warning().map(str::to_owned))
    }
}

/// Gives `builder` the names and keys that OME wants of a level. The cells of `source` that are
/// missing stay so, and those that are black.
pub(crate) fn as_level(
    mut builder: ArrayBuilder,
    source: &Array,
    names: &[&str],
    format: ZarrFormat,
) -> ArrayBuilder {
    let has = |name: &str| source.attributes().contains_key(name);
    let is_zero = |element: &[u8]| element.iter().all(|&byte| byte == 0);
    let to_json = |element: &[u8]| source.data_type().element_to_json(element);
    let missing = Variable::of(source.clone()).missing_in_image().unwrap_or_default();
    let mark = match source.missing_value() {
        Some(mark) => missing.contains(&mark).then_some(mark),
        None => missing.first().cloned().filter(|_| has("_FillValue")),
    };
    match mark {
        // In v2 the fill value marks missing cells, but 0 does so only with the attribute too.
        Some(mark) if format == ZarrFormat::V2 => {
            builder = builder.fill_value(to_json(&mark));
            if is_zero(&mark) {
                builder = builder.attribute("_FillValue", 0);
            }
        }
        Some(_) => {}
        // A change of format has turned the fill value into a missing value, or dropped it, to suit xarray.
        None => {
            if !has("_FillValue") {
                builder = builder.without_attribute("_FillValue");
            }
            let fill = source.metadata().fill_element();
            let is_cf = ["_FillValue", "scale_factor", "add_offset"].into_iter().any(has);
            let would_mark = format == ZarrFormat::V2 && is_zero(&fill) && is_cf;
            builder = builder.fill_value(if would_mark { Json::Null } else { to_json(&fill) });
            // With names, any reader of v2 would take a background such as white for missing.
            let is_background = !is_zero(&fill)
                && !source.data_type().has_nan(&fill)
                && !missing.contains(&fill.to_vec());
            if format == ZarrFormat::V2 && is_background {
                return builder
                    .without_attribute("_ARRAY_DIMENSIONS")
                    .key_encoding(KeyEncoding::V2('/'));
            }
        }
    }
    match format {
        ZarrFormat::V2 => builder
            .attribute("_ARRAY_DIMENSIONS", names.to_vec())
            .key_encoding(KeyEncoding::V2('/')),
        ZarrFormat::V3 => {
            builder.dimension_names(names.iter().copied()).key_encoding(KeyEncoding::Default('/'))
        }
    }
}

/// `None` if `source` is compressed. Stores such as tifffile's hand out plain bytes, whatever their file holds.
fn compressors_for(source: &Array, format: ZarrFormat) -> Option<Vec<CodecSpec>> {
    let codecs = match &source.metadata().encoding {
        Encoding::V2 { compressor, .. } => {
            return compressor.is_none().then(|| vec![CodecSpec::new("zstd")]);
        }
        Encoding::V3 { codecs } => peel(codecs).1,
    };
    let behind = &codecs[codecs.iter().position(|codec| codec.name == "bytes")? + 1..];
    let checksums = behind.iter().filter(|_| format == ZarrFormat::V3).cloned();
    let is_plain = behind.iter().all(|codec| codec.name == "crc32c");
    is_plain.then(|| std::iter::once(CodecSpec::new("zstd")).chain(checksums).collect())
}

fn choose_method(seed: &Seed, given: Option<Method>) -> Result<Method> {
    let data_type = seed.array.data_type();
    let is_mask = *data_type == DataType::Bool;
    let method =
        given.unwrap_or(if is_mask || seed.is_labels() { Method::Mode } else { Method::Mean });
    let unfit = |cause| Err(invalid(seed.array.location(), cause));
    if seed.is_labels() && method == Method::Mean {
        return unfit(
            "the mean of labels would name other objects; use the method `mode` or `nearest`"
                .into(),
        );
    }
    if seed.is_labels() && (is_mask || data_type.is_float()) {
        return unfit(format!("labels are integers, not {data_type}"));
    }
    Ok(method)
}

fn names_of(axes: &[Axis], halved: &[bool]) -> Vec<String> {
    let axes = axes.iter().zip(halved).filter(|(_, is_halved)| **is_halved);
    axes.map(|(axis, _)| axis.name.clone()).collect()
}
