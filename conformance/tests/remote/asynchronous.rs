//! The async API, and the blocking one inside a runtime.

use std::sync::Arc;
use std::time::Duration;

use rstest::rstest;
use zarr_array::store::object_store::memory::InMemory;
use zarr_array::store::{BucketStore, MemoryStore};
use zarr_array::{AsyncArray, AsyncGroup, Location, s};

use crate::{Client, Served, numbers};

#[rstest]
#[case::local(Location::new(MemoryStore::default()))]
#[case::remote(Location::new(BucketStore::new(Arc::new(InMemory::new()), "")))]
#[tokio::test]
async fn async_calls_can_do_what_blocking_ones_can(#[case] location: Location) {
    // Spawning shows that the futures are `Send`.
    let work = tokio::spawn(async move {
        let mut root = AsyncGroup::create(location.clone()).await?;
        let mut array =
            AsyncArray::create(numbers(&[4]).chunks([2]).shards([4]), location.join("a")?).await?;
        array.write(s![..;-1], [4_u32, 3, 2, 1]).await?;
        array.append(0, [5_u32]).await?;
        array.resize([6]).await?;
        let mut stream = array.stream(0).await?;
        stream.push(7_u32).await?;
        stream
            .finish()
            .await?
            .update_attributes(|all| drop(all.insert("k".into(), 1.into())))
            .await?;
        root.consolidate().await?;

        let array = root.array("a").await?;
        assert_eq!(array.metadata().attributes["k"], 1.into());
        assert_eq!(array.read::<Vec<u32>>(..).await?, [1, 2, 3, 4, 5, 0, 7]);
        assert_eq!(array.read_batch::<u32>(&[s![0], s![-1]]).await?, [1, 7]);
        let mut target = [9_u32; 2];
        array.read_into(s![4..6], &mut target).await?;
        assert_eq!(target, [5, 0]);
        assert!(array.read::<Vec<f32>>(..).await.is_err());
        assert_eq!(array.read_as::<Vec<f32>>(s![-2..]).await?, [0.0, 7.0]);
        let sum = |_: &_, chunk: Vec<u32>| Ok(chunk.iter().sum::<u32>());
        assert_eq!(array.run(move |array| array.map_chunks(sum)).await?, [3, 7, 5, 7]);

        let builder = numbers(&[2]).overwrite(true);
        let mut array = AsyncArray::create_from(builder, location.join("a")?, [8_u32, 9]).await?;
        array.insert_attributes(&std::collections::BTreeMap::from([("k", 2)])).await?;
        root.refresh().await?;
        assert_eq!(root.node("a").await?.attributes()["k"], 2.into());
        assert_eq!(array.read::<Vec<u32>>(..).await?, [8, 9]);
        let array = AsyncArray::overwrite(location.join("a")?, array.metadata().clone()).await?;
        assert_eq!(array.read::<Vec<u32>>(..).await?, [0, 0]);
        root.delete("a").await?;
        root.members().await.map(|members| assert!(members.is_empty()))
    });
    work.await.unwrap().unwrap();
}

#[tokio::test]
async fn blocking_calls_work_inside_a_runtime_of_one_thread() {
    // More requests than tokio lets a task make before it must yield.
    let served = Served::new(numbers(&[600]).chunks([2]));
    assert_eq!(served.open(Client::Http).read::<Vec<u32>>(..).unwrap(), Vec::from_iter(1..=600));
    let array = numbers(&[200])
        .create(Location::new(BucketStore::new(Arc::new(InMemory::new()), "")))
        .unwrap();
    (0..200_u32).for_each(|at| array.write(s![at], at).unwrap());
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), Vec::from_iter(0..200));
}

#[test]
fn blocking_remote_reads_work_from_every_thread_of_the_pool() {
    use rayon::prelude::*;
    let (served, pool) = (
        Served::new(numbers(&[64]).chunks([2]).shards([8])),
        Arc::new(rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap()),
    );
    let array = served.open_at(
        served
            .locate(Client::Http, |_| ())
            .with_options(|options| options.threads = pool.clone().into()),
    );
    let values: Vec<u32> =
        pool.install(|| (0..64).into_par_iter().map(|at| array.read(s![at]).unwrap()).collect());
    assert_eq!(values, Vec::from_iter(1..=64));
}

#[tokio::test]
async fn futures_can_be_dropped_at_any_moment() {
    let served = Served::new(numbers(&[1 << 18]).chunks([1 << 12]).shards([1 << 15]));
    let (reader, writer) =
        (AsyncArray::from(served.open(Client::Http)), AsyncArray::from(served.writer.clone()));
    let mut dropped = 0;
    for turn in 0..40_u32 {
        let patience = Duration::from_micros(u64::from(turn) * 300);
        dropped +=
            u32::from(tokio::time::timeout(patience, reader.read::<Vec<u32>>(..)).await.is_err());
        let _ = tokio::time::timeout(patience / 8, writer.write(s![..1 << 13], turn)).await;
        let first: Vec<u32> = reader.read(s![1..1 << 13]).await.unwrap();
        assert!(
            first.iter().all(|&value| value == first[0]) || first == Vec::from_iter(2..=1 << 13)
        );
    }
    assert!(dropped > 0);
    assert_eq!(reader.read::<u32>(s![-1]).await.unwrap(), 1 << 18);
}
