//! Finds codecs by name.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use zarr_meta::{CodecSpec, ZarrFormat};

use crate::codecs::{self, BuiltIn};
use crate::decode_only::DecodeOnly;
use crate::{ChunkType, Codec, Error, Fault, Result, Settings};

type Factory = dyn Fn(&mut Settings, &ChunkType) -> Result<Arc<dyn Codec>, Fault> + Send + Sync;

/// The built-in codecs, and any that the user adds.
///
/// ```
/// use zarr_codec::{Codec, Fault, Registry, Sink};
///
/// #[derive(Debug)]
/// struct Xor(u8);
///
/// impl Codec for Xor {
///     fn encode(&self, input: &[u8], _shape: &[u64], output: &mut Sink) -> Result<(), Fault> {
///         let output = output.grow(input.len())?;
///         output.iter_mut().zip(input).for_each(|(to, from)| *to = from ^ self.0);
///         Ok(())
///     }
///     fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault> {
///         self.encode(input, shape, output)
///     }
/// }
///
/// let registry = Registry::default().with("example.xor", |settings, _| Ok(Xor(settings.or("key", 255)?)));
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    added: HashMap<String, Arc<Factory>>,
}

impl Registry {
    /// Adds a codec under its v3 name or v2 id. It takes the place of a built-in one of that name.
    pub fn with<C: Codec + 'static>(
        mut self,
        name: &str,
        factory: impl Fn(&mut Settings, &ChunkType) -> Result<C, Fault> + Send + Sync + 'static,
    ) -> Self {
        let factory = move |settings: &mut Settings, chunk: &ChunkType| {
            Ok(Arc::new(factory(settings, chunk)?) as Arc<dyn Codec>)
        };
        self.added.insert(name.to_owned(), Arc::new(factory));
        self
    }

    /// Whether no codec has been added.
    // Hidden because only the chunk cache asks, to tell whether two handles decode alike.
    #[doc(hidden)]
    pub fn is_built_in(&self) -> bool {
        self.added.is_empty()
    }

    /// Makes the codec that `spec` names, and rewrites `spec` to the form in which it is stored.
    /// `None` is an unknown codec that says it can be skipped.
    ///
    /// ```
    /// use zarr_codec::{ChunkType, Registry, Role};
    /// use zarr_meta::{CodecSpec, DataType};
    ///
    /// let mut spec = CodecSpec::new("transpose").with("order", "F");
    /// let codec = Registry::default().build(&mut spec, &ChunkType::new(DataType::UInt8, 2))?;
    /// assert_eq!(codec.unwrap().role(), Role::ArrayToArray);
    /// assert_eq!(spec.get("order"), Some(&vec![1, 0].into()));
    /// # Ok::<(), zarr_codec::Error>(())
    /// ```
    pub fn build(&self, spec: &mut CodecSpec, chunk: &ChunkType) -> Result<Option<Arc<dyn Codec>>> {
        // The last drafts of v3 had this name for it.
        if chunk.lenient && spec.name == "endian" && !self.added.contains_key("endian") {
            spec.name = "bytes".into();
        }
        let name = spec.name.clone();
        let built_in = match chunk.zarr_format {
            ZarrFormat::V2 => codecs::numcodec(&name).or_else(|| codecs::variable_length(&name)),
            ZarrFormat::V3 => {
                name.strip_prefix("numcodecs.").map_or_else(|| codecs::v3(&name), codecs::numcodec)
            }
        };
        let factory: &Factory = match (self.added.get(&name), &built_in) {
            (Some(factory), _) => &**factory,
            (None, Some(BuiltIn::Factory(factory))) => factory,
            (None, Some(BuiltIn::NeedsFeature(feature))) => {
                return Err(Error::Disabled { name, feature });
            }
            (None, None) if spec.must_understand => return Err(Error::Unknown { name }),
            (None, None) => return Ok(None),
        };
        let built = Settings::read(spec, chunk, |settings| factory(settings, chunk));
        let (codec, encoder_fault) =
            built.map_err(|cause| Error::Settings { codec: name, cause })?;
        Ok(Some(match encoder_fault {
            Some(fault) => Arc::new(DecodeOnly { codec, problem: fault.to_string() }),
            None => codec,
        }))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_set().entries(self.added.keys()).finish()
    }
}
