//! A type of the caller's into [`Json`]. `serde_json` would turn `NaN` into `null` on the way.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Error;

use super::{Json, parse, surrogates};

type Result<T = Json> = std::result::Result<T, Error>;
type Name = &'static str;

impl Json {
    /// Converts a type of the caller's through serde: the reverse of [`deserialize`](Self::deserialize).
    ///
    /// The layout is `serde_json`'s, but fields keep their order, and `NaN`, the infinities and
    /// every `f32` keep their exact value. It fails if the type's own code does, or if a map's key
    /// is not text, a number or a flag.
    ///
    /// ```
    /// use zarr_meta::Json;
    ///
    /// let range = Json::from_serde(&("K", [0.0, f64::INFINITY]))?;
    /// assert_eq!(range.to_string(), r#"["K", [0.0, Infinity]]"#);
    /// # Ok::<(), zarr_meta::Error>(())
    /// ```
    pub fn from_serde(value: &(impl Serialize + ?Sized)) -> crate::Result<Self> {
        value.serialize(ToJson).map_err(|error| crate::Error::invalid(error.to_string()))
    }
}

struct ToJson;

/// A list or an object that is being filled. An object's items are keys and values in turn.
struct Items {
    variant: Option<Name>,
    items: Vec<Json>,
}

/// Defines methods of `Serializer`, each from its arguments and its result.
macro_rules! methods {
    ($($name:ident($($argument:tt: $type:ty),*) -> $output:ty = $result:expr;)*) => {$(
        fn $name(self, $($argument: $type),*) -> Result<$output> {
            Ok($result)
        }
    )*};
}

impl Serializer for ToJson {
    type Ok = Json;
    type Error = Error;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Items;
    type SerializeMap = Items;
    type SerializeStruct = Items;
    type SerializeStructVariant = Items;

    methods! {
        serialize_bool(value: bool) -> Json = value.into();
        serialize_i8(value: i8) -> Json = value.into();
        serialize_i16(value: i16) -> Json = value.into();
        serialize_i32(value: i32) -> Json = value.into();
        serialize_i64(value: i64) -> Json = value.into();
        serialize_i128(value: i128) -> Json = Json::Int(value);
        serialize_u8(value: u8) -> Json = value.into();
        serialize_u16(value: u16) -> Json = value.into();
        serialize_u32(value: u32) -> Json = value.into();
        serialize_u64(value: u64) -> Json = value.into();
        serialize_u128(value: u128) -> Json = parse::number(&value.to_string());
        serialize_f32(value: f32) -> Json = value.into();
        serialize_f64(value: f64) -> Json = value.into();
        serialize_char(value: char) -> Json = surrogates::from_unicode(value.into()).into();
        serialize_str(value: &str) -> Json = surrogates::from_unicode(value.into()).into();
        serialize_bytes(value: &[u8]) -> Json = value.to_vec().into();
        serialize_none() -> Json = Json::Null;
        serialize_unit() -> Json = Json::Null;
        serialize_unit_struct(_: Name) -> Json = Json::Null;
        serialize_unit_variant(_: Name, _: u32, variant: Name) -> Json = variant.into();
        serialize_seq(_: Option<usize>) -> Items = Items::new(None);
        serialize_tuple(_: usize) -> Items = Items::new(None);
        serialize_tuple_struct(_: Name, _: usize) -> Items = Items::new(None);
        serialize_tuple_variant(_: Name, _: u32, name: Name, _: usize) -> Items = Items::new(Some(name));
        serialize_map(_: Option<usize>) -> Items = Items::new(None);
        serialize_struct(_: Name, _: usize) -> Items = Items::new(None);
        serialize_struct_variant(_: Name, _: u32, name: Name, _: usize) -> Items = Items::new(Some(name));
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Result {
        Ok(tagged(Some(variant), value.serialize(self)?))
    }
}

fn tagged(variant: Option<Name>, value: Json) -> Json {
    match variant {
        Some(variant) => Json::object([(variant, value)]),
        None => value,
    }
}

impl Items {
    fn new(variant: Option<Name>) -> Self {
        Self { variant, items: Vec::new() }
    }

    fn into_list(self) -> Result {
        Ok(tagged(self.variant, self.items.into()))
    }

    fn into_object(self) -> Result {
        let mut items = self.items.into_iter();
        let mut entries = Vec::new();
        while let Some((key, value)) = items.next().zip(items.next()) {
            match key {
                Json::String(key) => entries.push((key, value)),
                Json::Null | Json::Array(_) | Json::Object(_) => {
                    return Err(Error::custom(format!("{} cannot be a key", key.excerpt())));
                }
                key => entries.push((key.to_string(), value)),
            }
        }
        Ok(tagged(self.variant, Json::object(entries)))
    }
}

/// Implements serde's traits for lists and objects, which differ only in their names.
macro_rules! compounds {
    ($($trait:ident: $($add:ident($($key:ident)?)),* => $end:ident;)*) => {$(
        impl ser::$trait for Items {
            type Ok = Json;
            type Error = Error;

            $(fn $add<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<()> {
                $(self.items.push($key.into());)?
                self.items.push(value.serialize(ToJson)?);
                Ok(())
            })*

            fn end(self) -> Result {
                self.$end()
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element() => into_list;
    SerializeTuple: serialize_element() => into_list;
    SerializeTupleStruct: serialize_field() => into_list;
    SerializeTupleVariant: serialize_field() => into_list;
    SerializeMap: serialize_key(), serialize_value() => into_object;
    SerializeStruct: serialize_field(key) => into_object;
    SerializeStructVariant: serialize_field(key) => into_object;
}
