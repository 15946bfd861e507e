//! What the elements of a view are and mean, and how that follows a cast or a join.

use zarr_array::meta::packing::{is_packed, means_the_same};
use zarr_array::values::Conversion;
use zarr_array::{Array, DataType, Error, JsonObject, Result, ZarrFormat};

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
        };
        (elements, meaning.names)
    }

    pub fn fill_element(&self) -> Vec<u8> {
        self.fill_value.clone().unwrap_or_else(|| self.data_type.default_element())
    }

    /// A missing value that does not fit is dropped, since no read can give it.
    pub fn cast(&self, cast: &Conversion) -> Result<Self> {
        if self.attributes.contains_key("_Unsigned") {
            let problem = "the numbers have the attribute _Unsigned; decode them before a cast";
            return Err(Error::Unsupported(problem.into()));
        }
        let mut new = self.converted(cast, self.attributes.clone());
        new.fill_value = self.fill_value.as_ref().and_then(|fill| cast.of_element(fill));
        new.missing = self.missing.as_ref().and_then(|element| cast.of_element(element));
        new.format = self.format;
        if self.format == ZarrFormat::V3
            && self.is_for_xarray
            && let Some(json) = self.attributes.get(V3_MISSING)
        {
            let element = xarray::decode(&self.data_type, json).and_then(|it| cast.of_element(&it));
            new.declare(element.as_deref());
        }
        Ok(new)
    }

    pub fn converted(&self, conversion: &Conversion, attributes: JsonObject) -> Self {
        let data_type = conversion.target().clone();
        let fill_value = conversion.of_element(&self.fill_element());
        // In v2 xarray would take any other fill value for missing.
        let stays_in_format =
            !self.is_for_xarray || fill_value.as_ref().is_none_or(|fill| data_type.has_nan(fill));
        Self {
            format: if stays_in_format { self.format } else { ZarrFormat::V3 },
            missing: None,
            origin: self.origin.clone(),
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

    pub fn means_the_same(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|side| {
            let mut attributes = side.attributes.clone();
            if side.is_for_xarray {
                attributes.shift_remove(V3_MISSING);
            }
            let missing = side.chosen_missing().map(|element| match side.data_type.load(element) {
                Some(number) => Ok((number.to_f64(), number.to_int())),
                None => Err(side.data_type.element_to_json(element)),
            });
            (attributes, missing)
        });
        means_the_same(&ours.0, &theirs.0) && ours.1 == theirs.1
    }

    /// Those of a join, whose members have one type and [mean the same](Self::means_the_same).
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
