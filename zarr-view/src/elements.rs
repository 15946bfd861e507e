//! What the elements of a view are and mean, and how that follows a cast or a join.

use zarr_array::meta::packing::{self, is_duration, is_packed};
use zarr_array::values::{Conversion, common_type};
use zarr_array::{Array, DataType, Error, Json, JsonObject, Result, ZarrFormat};

use crate::view::Names;
use crate::xarray::{self, Meaning, V2_NAMES, V3_MISSING};

#[derive(Debug, Clone)]
pub(crate) struct Elements {
    pub data_type: DataType,
    pub fill_value: Option<Vec<u8>>,
    /// As `format` spells them.
    pub attributes: JsonObject,
    pub format: ZarrFormat,
    /// The element other than NaN that xarray takes for missing.
    pub missing: Option<Vec<u8>>,
    /// Whether `_FillValue` is spelled as xarray does, which is so where all axes had names.
    pub is_for_xarray: bool,
    pub origin: Array,
    pub remark: Option<String>,
}

impl Elements {
    pub fn of(array: &Array) -> (Self, Names) {
        let metadata = array.metadata();
        let meaning = Meaning::by_rules_of(metadata.zarr_format(), metadata);
        let mut attributes = metadata.attributes.clone();
        // These speak of the stored array's axes or positions.
        attributes.retain(|name, _| {
            name != V2_NAMES
                && !name.starts_with("zarrkit.")
                && !name.to_ascii_lowercase().starts_with("_nczarr")
        });
        let elements = Self {
            data_type: metadata.data_type.clone(),
            fill_value: metadata.fill_value.clone(),
            attributes,
            format: metadata.zarr_format(),
            is_for_xarray: meaning.is_for_xarray(),
            missing: meaning.missing,
            origin: array.clone(),
            remark: None,
        };
        (elements, meaning.names)
    }

    pub fn fill_element(&self) -> Vec<u8> {
        self.fill_value.clone().unwrap_or_else(|| self.data_type.default_element())
    }

    /// The missing values are cast too. One that does not fit is dropped, since no read can give it.
    /// The cast that is returned lets no other value become one of them.
    pub fn cast(&self, cast: Conversion) -> Result<(Self, Conversion)> {
        let refuse =
            |cause| Err(Error::Unsupported(format!("{cause}; decode them before this cast")));
        if self.attributes.contains_key("_Unsigned") {
            return refuse("the numbers have the attribute _Unsigned");
        }
        // NaN as a `bool` is true, and that must not become the missing value.
        let carried = |element: &[u8]| {
            let stays =
                |new: &Vec<u8>| self.data_type.has_nan(element) == cast.target().has_nan(new);
            cast.of_element(element).filter(stays)
        };
        let mut new = self.converted(&cast, self.attributes.clone());
        new.fill_value = self.fill_value.as_ref().and_then(|fill| carried(fill));
        new.missing = self.missing.as_ref().and_then(|element| carried(element));
        new.format = self.format;
        let mut marks = Vec::from_iter(self.chosen_missing().map(<[u8]>::to_vec));
        for name in [V3_MISSING, "missing_value"] {
            let Some(json) = self.attributes.get(name) else { continue };
            if name == V3_MISSING && self.format == ZarrFormat::V3 && self.is_for_xarray {
                let element = xarray::decode(&self.data_type, json).and_then(|it| carried(&it));
                new.declare(element.as_deref());
                continue;
            }
            let element = |item| packing::element(&self.data_type, &packing::unquoted(item));
            let own = Vec::from_iter(packing::items(json).iter().filter_map(element));
            let kept = own.iter().filter_map(|element| carried(element));
            match <[Json; 1]>::try_from(Vec::from_iter(kept.map(|it| spelled(&new.data_type, &it))))
            {
                Ok([one]) => new.attributes.insert(name.into(), one),
                Err(none) if none.is_empty() => new.attributes.shift_remove(name),
                Err(several) => new.attributes.insert(name.into(), several.into()),
            };
            marks.extend(own.into_iter().filter(|element| !self.data_type.has_nan(element)));
        }
        if marks.is_empty()
            || common_type(cast.source(), cast.target()).as_ref() == Some(cast.target())
        {
            return Ok((new, cast));
        }
        if new.data_type == DataType::Bool {
            return refuse("the numbers have a missing value, which would be true or false");
        }
        Ok((new, cast.reserving(marks)))
    }

    pub fn converted(&self, conversion: &Conversion, attributes: JsonObject) -> Self {
        let data_type = conversion.target().clone();
        let fill_value = conversion.of_element(&self.fill_element()).filter(|fill| {
            self.fill_value.is_some() || self.format == ZarrFormat::V3 || data_type.has_nan(fill)
        });
        // In v2 xarray would take any other fill value for missing.
        let stays_in_format =
            !self.is_for_xarray || fill_value.as_ref().is_none_or(|fill| data_type.has_nan(fill));
        Self {
            format: if stays_in_format { self.format } else { ZarrFormat::V3 },
            missing: None,
            origin: self.origin.clone(),
            remark: None,
            is_for_xarray: self.is_for_xarray,
            data_type,
            fill_value,
            attributes,
        }
    }

    /// Sets or removes v3's attribute for the missing value.
    fn declare(&mut self, element: Option<&[u8]>) {
        match element.and_then(|element| xarray::encode(&self.data_type, element)) {
            Some(json) => self.attributes.insert(V3_MISSING.into(), json),
            None => self.attributes.shift_remove(V3_MISSING),
        };
    }

    /// The missing value that somebody has chosen. In v2, 0 is the fill value of all who have not.
    fn chosen_missing(&self) -> Option<&[u8]> {
        let is_default = |element: &&[u8]| {
            self.format == ZarrFormat::V2
                && element.iter().all(|&byte| byte == 0)
                && !is_packed(&self.attributes)
                && !self.attributes.contains_key(V3_MISSING)
        };
        self.missing.as_deref().filter(|element| !is_default(element))
    }

    /// Why a number would not stand for the same value in both.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let [ours, theirs] = [self, other].map(|side| {
            let mut attributes = side.attributes.clone();
            if side.is_for_xarray {
                attributes.shift_remove(V3_MISSING);
                let missing = side.chosen_missing().map(|it| spelled(&side.data_type, it));
                attributes.extend(missing.map(|json| (V3_MISSING.into(), json)));
            }
            attributes
        });
        let counts_otherwise =
            is_duration(&ours) && is_duration(&theirs) && ours.get("units") != theirs.get("units");
        let name = packing::difference(&ours, &theirs).or(counts_otherwise.then_some("units"))?;
        let [ours, theirs] =
            [ours, theirs].map(|it| it.get(name).map_or("none".into(), Json::excerpt));
        Some(format!("the attribute {name:?} is {ours} in one and {theirs} in the other"))
    }

    /// Those of a join, whose members have one type and no [difference](Self::difference).
    pub fn joined<'a>(&self, all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut joined = self.clone();
        joined.attributes.retain(|name, ours| {
            // As text, NaN equals itself.
            let is_same = |theirs: &_| ours == theirs || ours.to_string() == format!("{theirs}");
            all.clone().all(|other| other.attributes.get(name).is_some_and(is_same))
        });
        let is_alike = |other: &Self| {
            other.format == self.format
                && other.missing == self.missing
                && (self.format == ZarrFormat::V3 || other.fill_value == self.fill_value)
        };
        if !all.clone().all(is_alike) {
            joined.format = ZarrFormat::V3;
            joined.missing = self.chosen_missing().map(<[u8]>::to_vec);
        }
        if joined.format == ZarrFormat::V3 && joined.missing.is_some() {
            joined.declare(self.chosen_missing());
        }
        joined
    }
}

/// A number is spelled alike for all types that hold it exactly.
fn spelled(data_type: &DataType, element: &[u8]) -> Json {
    match data_type.load(element) {
        Some(number) if number.to_f64().fract() == 0.0 && number.to_f64().abs() < 2e19 => {
            Json::Int(number.to_int())
        }
        Some(number) => Json::Float(number.to_f64()),
        None => data_type.element_to_json(element),
    }
}
