//! Running tests again, and cancelling and pinning a run.

use super::ActionForm;
use crate::lab::access::Action;
use crate::sweeps::time_of_day;
use crate::web::pages::{MatrixQuery, column_named, columns_named};
use crate::web::problem::Result;
use crate::web::visitor::Visitor;
use crate::web::{Site, links};
use farm_results::Matrix;
use serde::Deserialize;
use tokio::task::block_in_place;

#[derive(Deserialize)]
pub struct FailuresAgain {}

impl ActionForm for FailuresAgain {
    const ACTION: Action = Action::Submit;

    async fn act(self, site: &Site, visitor: Visitor, run: &str) -> Result<String> {
        let matrix = site.lab.ended_matrix(&site.run(run).await?).await?;
        let cells = block_in_place(|| matrix.gone_wrong());
        again(site, visitor, &matrix, cells, "The failures").await
    }
}

/// The tests of a view of the matrix, on all its pages.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct ShownAgain(MatrixQuery);

impl ActionForm for ShownAgain {
    const ACTION: Action = Action::Submit;

    async fn act(self, site: &Site, visitor: Visitor, run: &str) -> Result<String> {
        let (run, Self(mut view)) = (site.run(run).await?, self);
        let matrix = view.prepare(site, site.lab.ended_matrix(&run).await?).await?;
        let columns = columns_named(&run, &view.target)?;
        let (rows, _) = block_in_place(|| view.pick(&matrix, &columns))?;
        let cells = rows.iter().flat_map(|row| columns.iter().map(|column| (*row, *column)));
        again(site, visitor, &matrix, cells.collect(), "Some tests").await
    }
}

#[derive(Deserialize)]
pub struct TestAgain {
    suite: String,
    test: String,
    target: String,
}

impl ActionForm for TestAgain {
    const ACTION: Action = Action::Submit;

    async fn act(self, site: &Site, visitor: Visitor, run: &str) -> Result<String> {
        let run = site.run(run).await?;
        let (matrix, column) =
            (site.lab.ended_matrix(&run).await?, column_named(&run, &self.target)?);
        let is_it =
            |row: &usize| matrix.name(*row) == self.test && matrix.suite(*row) == self.suite;
        let cells = matrix.rows().filter(is_it).map(|row| (row, column)).collect();
        again(site, visitor, &matrix, cells, "One test").await
    }
}

async fn again(
    site: &Site,
    visitor: Visitor,
    matrix: &Matrix,
    cells: Vec<(usize, usize)>,
    what: &str,
) -> Result<String> {
    let title = format!("{what} of run {} again", matrix.run.id);
    Ok(links::run(site.lab.run_again(matrix, cells, title, visitor.name).await?))
}

#[derive(Deserialize)]
pub struct Cancel {}

impl ActionForm for Cancel {
    const ACTION: Action = Action::Cancel;

    async fn act(self, site: &Site, _: Visitor, run: &str) -> Result<String> {
        let id = site.run(run).await?.id;
        site.lab.cancel(id).await?;
        Ok(links::run(id))
    }
}

#[derive(Deserialize)]
pub struct Pin {
    #[serde(default)]
    note: String,
}

impl ActionForm for Pin {
    const ACTION: Action = Action::Pin;

    async fn act(self, site: &Site, _: Visitor, run: &str) -> Result<String> {
        let id = site.run(run).await?.id;
        site.lab.pin(id, self.note, time_of_day()).await?;
        Ok(links::run(id))
    }
}

#[derive(Deserialize)]
pub struct Unpin {}

impl ActionForm for Unpin {
    const ACTION: Action = Action::Pin;

    async fn act(self, site: &Site, _: Visitor, run: &str) -> Result<String> {
        let id = site.run(run).await?.id;
        site.lab.store.unpin(id).await?;
        Ok(links::run(id))
    }
}
