//! Pcodec, in its standalone format.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use pco::data_types::Number;
use pco::standalone::{simple_compress, simple_decompress_into};
use pco::{ChunkConfig, DeltaSpec, ModeSpec, PagingSpec};
use zarr_meta::{DataType, Json};

use super::{Built, Outcome, element_count};
use crate::{ChunkType, Codec, Fault, Role, Settings, Sink, zeroed};

#[derive(Debug)]
struct Pcodec<T>(ChunkConfig, PhantomData<T>);

fn encoder(settings: &mut Settings) -> Result<ChunkConfig, Fault> {
    let level = settings.within("level", 8, 0..=12)? as usize;
    let mode = match settings.or::<String>("mode_spec", "auto")?.as_str() {
        "auto" => ModeSpec::Auto,
        "classic" => ModeSpec::Classic,
        other => return Err(format!("unknown mode_spec {other:?}").into()),
    };
    let delta: String = settings.or("delta_spec", "auto")?;
    if settings.or::<String>("paging_spec", "equal_pages_up_to")? != "equal_pages_up_to" {
        return Err(r#"paging_spec is not "equal_pages_up_to""#.into());
    }
    let delta = match (delta.as_str(), settings.or("delta_encoding_order", Json::Null)?) {
        ("auto" | "try_consecutive", Some(order)) => DeltaSpec::TryConsecutive(order),
        ("auto", None) => DeltaSpec::Auto,
        ("none" | "no_op", None) => DeltaSpec::NoOp,
        ("try_lookback", None) => DeltaSpec::TryLookback,
        (other, _) => {
            return Err(
                format!("delta_spec {other:?} does not go with that delta_encoding_order").into()
            );
        }
    };
    let page = settings.within("equal_pages_up_to", 1 << 18, 1..=i32::MAX)? as usize;
    Ok(ChunkConfig::default()
        .with_compression_level(level)
        .with_mode_spec(mode)
        .with_delta_spec(delta)
        .with_paging_spec(PagingSpec::EqualPagesUpTo(page))
        .with_enable_8_bit(true))
}

pub(super) fn pcodec(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let config = settings.all_for_encoder(encoder)?;
    fn over<T: Number + Pod>(config: ChunkConfig) -> Built {
        Ok(Arc::new(Pcodec::<T>(config, PhantomData)))
    }
    match &chunk.data_type {
        _ if chunk.byte_order != zarr_meta::ByteOrder::Little => {
            Err("it takes only little-endian numbers".into())
        }
        DataType::Int8 if chunk.lenient => over::<i8>(config),
        DataType::UInt8 if chunk.lenient && chunk.source_size.is_none() => over::<u8>(config),
        DataType::Int16 => over::<i16>(config),
        DataType::Int32 => over::<i32>(config),
        DataType::Int64 | DataType::DateTime(_) | DataType::TimeDelta(_) => over::<i64>(config),
        DataType::UInt16 => over::<u16>(config),
        DataType::UInt32 => over::<u32>(config),
        DataType::UInt64 => over::<u64>(config),
        DataType::Float16 => over::<half::f16>(config),
        DataType::Float32 => over::<f32>(config),
        DataType::Float64 => over::<f64>(config),
        other => Err(format!("it takes numbers of 16 to 64 bits, not {other}").into()),
    }
}

impl<T: Number + Pod> Codec for Pcodec<T> {
    fn role(&self) -> Role {
        Role::ArrayToBytes
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.extend(&simple_compress(&bytemuck::pod_collect_to_vec::<u8, T>(input), &self.0)?)
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        let count = output.expected().map_or(element_count(shape), |bytes| bytes / size_of::<T>());
        let mut numbers = zeroed::<T>(count)?;
        let progress = simple_decompress_into(input, &mut numbers)?;
        if !progress.finished || progress.n_processed != count {
            return Err(format!("it does not hold exactly {count} numbers").into());
        }
        output.extend(bytemuck::cast_slice(&numbers))
    }
}
