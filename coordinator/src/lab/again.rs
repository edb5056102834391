//! Runs some of an ended run's tests again.

use super::Lab;
use crate::error::{Error, Result};
use farm_model::{Run, RunId};
use farm_results::Matrix;
use std::sync::Arc;
use tokio::task::block_in_place;

impl Lab {
    /// For picking tests from, which an open run's is not fit for.
    pub async fn ended_matrix(&self, run: &Run) -> Result<Arc<Matrix>> {
        if run.is_open() {
            return Err(Error::failed_precondition(format!("run {} has not ended", run.id)));
        }
        self.matrices.current(run).await
    }

    /// `cells` are rows and columns of the matrix. The new run has that run's other options.
    pub async fn run_again(
        &self,
        matrix: &Matrix,
        cells: Vec<(usize, usize)>,
        title: String,
        submitter: Option<String>,
    ) -> Result<RunId> {
        let id = matrix.run.id;
        let spec = self.store.spec(id).await?;
        let spec =
            spec.ok_or_else(|| Error::not_found(format!("run {id} has no specification")))?;
        let mut spec = block_in_place(|| matrix.spec_again(spec, cells, false))
            .ok_or_else(|| Error::failed_precondition(format!("run {id} has no such test")))?;
        (spec.labels.title, spec.labels.submitter) = (Some(title), submitter);
        self.submit(spec).await
    }
}
