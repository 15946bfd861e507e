use crate::{DimensionGrid, Error, Result, Run};

/// Chunks of listed sizes. Memory is O(runs) and a look-up O(log runs), however long the runs are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VaryingDimension {
    sizes: Vec<u64>,
    /// Where each run begins, and then the totals.
    first_index: Vec<u64>,
    first_chunk: Vec<u64>,
}

impl VaryingDimension {
    /// One chunk for each edge length.
    pub fn new(edges: impl IntoIterator<Item = u64>) -> Result<Self> {
        Self::from_runs(&Run::merge(edges.into_iter().map(|size| Run { size, count: 1 })))
    }

    /// The same from run-length encoded edges.
    pub fn from_runs(runs: &[Run]) -> Result<Self> {
        Run::total(runs).map_err(|error| Error::Edges(error.to_string()))?;
        let mut first_index = vec![0];
        let mut first_chunk = vec![0];
        for (at, run) in runs.iter().enumerate() {
            first_index.push(first_index[at] + run.size * run.count);
            first_chunk.push(first_chunk[at] + run.count);
        }
        Ok(Self { sizes: runs.iter().map(|run| run.size).collect(), first_index, first_chunk })
    }

    /// The edges, run-length encoded.
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        let counts = self.first_chunk.windows(2).map(|pair| pair[1] - pair[0]);
        self.sizes.iter().zip(counts).map(|(&size, count)| Run { size, count })
    }
}

/// The last run that begins at or before `position`. Past the end it is one past the last run.
fn run_holding(firsts: &[u64], position: u64) -> usize {
    firsts.partition_point(|&first| first <= position) - 1
}

impl DimensionGrid for VaryingDimension {
    fn chunk_start(&self, chunk: u64) -> u64 {
        let run = run_holding(&self.first_chunk, chunk);
        let within = self.sizes.get(run).map_or(0, |size| (chunk - self.first_chunk[run]) * size);
        self.first_index[run] + within
    }

    fn chunk_at(&self, index: u64) -> u64 {
        let run = run_holding(&self.first_index, index);
        let within = self.sizes.get(run).map_or(0, |size| (index - self.first_index[run]) / size);
        self.first_chunk[run] + within
    }

    fn end(&self) -> Option<u64> {
        self.first_index.last().copied()
    }

    fn run_at(&self, chunk: u64) -> Run {
        let run = run_holding(&self.first_chunk, chunk);
        match self.sizes.get(run) {
            Some(&size) => Run { size, count: self.first_chunk[run + 1] - chunk },
            None => Run { size: 0, count: 0 },
        }
    }
}
