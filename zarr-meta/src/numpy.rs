//! NumPy's spelling of data types, as v2 documents, numcodecs filters and `.npy` files use it.

use crate::data_type::PLAIN_TYPES;
use crate::{DataType, Error, Field, Json, Result, TimeScale, TimeUnit, fields};

/// The order of the bytes in stored numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// Least significant first, as in memory.
    #[default]
    Little,
    /// Most significant first.
    Big,
    /// One order for each field of a struct.
    PerField(Vec<ByteOrder>),
}

impl ByteOrder {
    fn of_field(&self, position: usize) -> &Self {
        match self {
            Self::PerField(orders) => orders.get(position).unwrap_or(&Self::Little),
            uniform => uniform,
        }
    }
}

impl DataType {
    /// Reads a NumPy type: a string such as `"<f4"` or `"float32"`, or a list of named fields.
    ///
    /// ```
    /// use zarr_meta::{ByteOrder, DataType};
    ///
    /// assert_eq!(DataType::from_numpy(&">u2".into())?, (DataType::UInt16, ByteOrder::Big));
    /// # Ok::<(), zarr_meta::Error>(())
    /// ```
    pub fn from_numpy(json: &Json) -> Result<(Self, ByteOrder)> {
        let (data_type, order) = match json {
            Json::String(text) => from_code(text)
                .ok_or_else(|| Error::Unsupported { kind: "data type", name: text.clone() })?,
            _ => record(json)?,
        };
        data_type.validate()?;
        Ok((data_type, order))
    }

    /// NumPy's spelling of this type when it is stored in `order`.
    pub fn to_numpy(&self, order: &ByteOrder) -> Json {
        let ticks = |scale: &TimeScale| match (scale.unit, scale.factor) {
            (TimeUnit::Generic, 1) => String::new(),
            (unit, 1) => format!("[{}]", unit.name()),
            (unit, factor) => format!("[{factor}{}]", unit.name()),
        };
        let code = match self {
            Self::Struct(fields) => {
                let pair = |(at, field): (usize, &Field)| {
                    vec![field.name.as_str().into(), field.data_type.to_numpy(order.of_field(at))]
                };
                return fields.iter().enumerate().map(pair).collect();
            }
            Self::Utf32(length) => format!("U{length}"),
            Self::NullTerminated(length) => format!("S{length}"),
            Self::Raw(length) => format!("V{length}"),
            Self::DateTime(scale) => format!("M8{}", ticks(scale)),
            Self::TimeDelta(scale) => format!("m8{}", ticks(scale)),
            plain => match PLAIN_TYPES.iter().find(|row| row.0 == *plain && !row.2.is_empty()) {
                Some((.., code)) => (*code).to_owned(),
                // Where NumPy has no code, TensorStore writes the v3 name.
                None if *order == ByteOrder::Big && self.word_size() > 1 => self.to_string(),
                None => return self.to_v3(),
            },
        };
        let mark = match order {
            _ if self.word_size() == 1 => '|',
            ByteOrder::Big => '>',
            _ => '<',
        };
        format!("{mark}{code}").into()
    }

    /// Converts packed elements between little-endian and `order`, in either direction.
    pub fn swap_bytes(&self, order: &ByteOrder, elements: &mut [u8]) {
        match (self, order) {
            (_, ByteOrder::Little) => {}
            (Self::Struct(fields), _) => {
                for mut record in elements.chunks_exact_mut(self.size().unwrap_or(1).max(1)) {
                    for (at, Field { data_type, .. }) in fields.iter().enumerate() {
                        let bytes = record.split_off_mut(..data_type.size().unwrap_or(0));
                        data_type.swap_bytes(order.of_field(at), bytes.unwrap_or_default());
                    }
                }
            }
            _ => match self.word_size() {
                2 => swap_words(elements, |word| u16::from_be_bytes(word).to_le_bytes()),
                4 => swap_words(elements, |word| u32::from_be_bytes(word).to_le_bytes()),
                8 => swap_words(elements, |word| u64::from_be_bytes(word).to_le_bytes()),
                _ => {}
            },
        }
    }
}

fn swap_words<const N: usize>(bytes: &mut [u8], swap: impl Fn([u8; N]) -> [u8; N]) {
    bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = swap(*word));
}

fn record(json: &Json) -> Result<(DataType, ByteOrder)> {
    let mut fields = Vec::new();
    let mut orders = Vec::new();
    for (mut field, order) in fields::list(json.clone(), field)? {
        // The gaps in a record are fields with no name. These are NumPy's names for them.
        if field.name.is_empty() {
            field.name = format!("f{}", fields.len());
        }
        fields.push(field);
        orders.push(order);
    }
    let all_little = orders.iter().all(|order| *order == ByteOrder::Little);
    let order = if all_little { ByteOrder::Little } else { ByteOrder::PerField(orders) };
    Ok((DataType::Struct(fields), order))
}

fn field(json: Json) -> Result<(Field, ByteOrder)> {
    if json.as_array().is_some_and(|parts| parts.len() == 3) {
        return Err(Error::Unsupported { kind: "sub-array field", name: json.excerpt() });
    }
    let [name, code] = fields::pair(json, "a name and a type")?;
    let name = match name {
        Json::Array(_) => fields::pair(name, "a title and a name").map(|[_title, name]| name)?,
        name => name,
    };
    let (data_type, order) = DataType::from_numpy(&code)?;
    Ok((Field { name: fields::string(name)?, data_type }, order))
}

fn from_code(text: &str) -> Option<(DataType, ByteOrder)> {
    let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
    let after = |short, long| code.strip_prefix(short).or(code.strip_prefix(long));
    // "O" alone does not say which kind of object.
    let plain = PLAIN_TYPES.iter().find(|row| row.2 == code && !["O", ""].contains(&code));
    let plain = plain.map(|row| row.0.clone()).or_else(|| DataType::from_name(code));
    let data_type = if let Some(data_type) = plain {
        data_type
    } else if let Some(scale) = after("M8", "datetime64") {
        DataType::DateTime(time_scale(scale)?)
    } else if let Some(scale) = after("m8", "timedelta64") {
        DataType::TimeDelta(time_scale(scale)?)
    } else {
        match code.split_at_checked(1)? {
            ("U", length) => DataType::Utf32(length.parse().ok()?),
            ("S", length) => DataType::NullTerminated(length.parse().ok()?),
            ("V", length) => DataType::Raw(length.parse().ok()?),
            _ => return None,
        }
    };
    let big = text.starts_with('>') && data_type.word_size() > 1;
    Some((data_type, if big { ByteOrder::Big } else { ByteOrder::Little }))
}

/// Reads `[10s]`, `[ns]` or nothing.
fn time_scale(text: &str) -> Option<TimeScale> {
    if text.is_empty() {
        return Some(TimeScale { unit: TimeUnit::Generic, factor: 1 });
    }
    let inner = text.strip_prefix('[')?.strip_suffix(']')?;
    let (factor, unit) = inner.split_at(inner.find(|c: char| !c.is_ascii_digit())?);
    let factor = if factor.is_empty() { 1 } else { factor.parse().ok()? };
    Some(TimeScale { unit: TimeUnit::from_name(unit)?, factor })
}
