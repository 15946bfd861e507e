//! Makes sure that filters which a copy inherits do not change its values a second time.
//!
//! Most values come back from such a filter as they are, since they have come from it. The fill
//! value of an absent chunk may not, nor may sums of floats that start elsewhere.

use zarr_array::grid::Bounds;
use zarr_array::meta::{CodecSpec, Json};
use zarr_array::{Array, Result, Values};
use zarr_view::View;

use super::cannot_copy;

/// Each without what a change of format or byte order respells.
fn filters(array: &Array) -> Vec<CodecSpec> {
    let mut codecs = array.metadata().encoding.all_filters();
    codecs.retain(CodecSpec::may_change_values);
    for codec in &mut codecs {
        codec.name = codec.short_name().to_owned();
        for value in codec.configuration.iter_mut().flat_map(|settings| settings.values_mut()) {
            if let Json::String(code) = value {
                *code = code.replace('>', "<");
            }
        }
    }
    codecs
}

/// The name of such a filter, unless the user has chosen other ones and so accepts what they do.
pub(super) fn inherited_filter(source: &Array, target: &Array) -> Option<String> {
    let before = filters(source);
    let after = filters(target);
    let is_inherited = after.iter().all(|filter| before.contains(filter));
    after.into_iter().next().filter(|_| is_inherited).map(|filter| filter.name)
}

/// Reads back the `values` that have been written to `region`. NaNs count as equal.
pub(super) fn check(target: &Array, filter: &str, region: &Bounds, values: &Values) -> Result<()> {
    let back = View::of(target).read_box(region, &target.location().options().threads, None)?;
    let show = |element| values.data_type().element_to_json(element);
    let mut pairs = values.elements().zip(back.elements());
    let Some((given, got)) = pairs.find(|(given, got)| given != got && show(given) != show(got))
    else {
        return Ok(());
    };
    let [given, got] = [given, got].map(show);
    let problem = format!(
        "the filter {filter:?} would turn {given} into {got}; copy with no filter, or keep the layout"
    );
    Err(cannot_copy(target.location(), problem))
}
