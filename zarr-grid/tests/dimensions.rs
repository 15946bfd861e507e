//! The built-in dimensions against expanded edges, and the law checker against broken ones.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zarr_grid::{
    ChunkGrid, DimensionGrid, Edges, FixedDimension, Run, VaryingDimension, check_laws,
    stored_edges,
};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn varying_edges_agree_with_a_plain_list(edges in prop::collection::vec(1..4u64, 0..20)) {
        let dimension = VaryingDimension::new(edges.clone()).unwrap();
        let owners: Vec<u64> = (0..).zip(&edges).flat_map(|(chunk, &size)| vec![chunk; size as usize]).collect();
        prop_assert_eq!(dimension.end(), Some(owners.len() as u64));
        prop_assert_eq!((0..owners.len() as u64).map(|index| dimension.chunk_at(index)).collect::<Vec<_>>(), owners);
        prop_assert_eq!(check_laws(&dimension, u64::MAX), Ok(()));
    }

    #[test]
    fn fixed_edges_keep_the_laws_to_the_end_of_u64(size in 1..u64::MAX, shift in 0..64u32) {
        prop_assert_eq!(check_laws(&FixedDimension::new((size >> shift).max(1)).unwrap(), u64::MAX), Ok(()));
    }
}

#[test]
fn long_runs_are_never_expanded() {
    let runs = [Run { size: 1, count: 1 << 60 }, Run { size: 3, count: 1 << 60 }];
    let dimension = VaryingDimension::from_runs(&runs).unwrap();
    assert_eq!(dimension.chunk_at((1 << 60) + 7), (1 << 60) + 2);
    assert_eq!(stored_edges(&dimension, 5), Ok(Edges::Runs(runs.into())));
}

#[test]
fn an_edge_chunk_has_two_sizes() {
    let spec = ChunkGrid::from_edges(&[7], &[Edges::Fixed(4)]).unwrap().chunk(&[1]);
    assert_eq!((spec.origin[0], spec.shape[0], spec.visible[0]), (4, 4, 3));
}

#[derive(Debug)]
struct Custom {
    start: fn(u64) -> u64,
    at: fn(u64) -> u64,
    run: Option<Run>,
}

impl DimensionGrid for Custom {
    fn chunk_start(&self, chunk: u64) -> u64 {
        (self.start)(chunk)
    }

    fn chunk_at(&self, index: u64) -> u64 {
        (self.at)(index)
    }

    fn run_at(&self, chunk: u64) -> Run {
        self.run.unwrap_or(Run { size: self.chunk_size(chunk), count: 1 })
    }
}

#[test]
fn the_checker_says_which_law_breaks() {
    let endless = Some(Run { size: 1, count: u64::MAX });
    let broken = [
        (
            Custom { start: |chunk| chunk + 1, at: |index| index, run: None },
            "chunk_start(0) is 1, not 0",
        ),
        (
            Custom { start: |chunk| chunk * 2, at: |index| index.div_ceil(2), run: None },
            "chunk_at(1) is 1, not 0",
        ),
        (
            Custom { start: |chunk| chunk / 2, at: |index| index * 2 + 1, run: None },
            "chunk 0 starts at 0 and the next at 0",
        ),
        (Custom { start: |chunk| chunk * chunk, at: u64::isqrt, run: endless }, "run_at(0)"),
    ];
    for (dimension, message) in broken {
        let error = check_laws(&dimension, 100).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
