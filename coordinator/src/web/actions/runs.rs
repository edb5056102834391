//! Running tests again, and cancelling and pinning a run.

use super::Press;
use crate::sweeps::time_of_day;
use crate::web::page::NoQuery;
use crate::web::pages::{MatrixQuery, column_named, columns_named};
use crate::web::problem::Result;
use crate::web::visitor::Visitor;
use crate::web::{Site, links};
use farm_results::Matrix;
use serde::Deserialize;
use tokio::task::block_in_place;

#[derive(Deserialize)]
pub struct Test {
    suite: String,
    test: String,
    target: String,
}

#[derive(Deserialize)]
pub struct Pin {
    #[serde(default)]
    note: String,
}

pub async fn failures_again(Press { site, visitor, run }: Press, _: NoQuery) -> Result<String> {
    let matrix = site.lab.ended_matrix(&site.run(&run).await?).await?;
    let cells = block_in_place(|| matrix.gone_wrong());
    again(&site, visitor, &matrix, cells, "The failures").await
}

/// The tests of a view of the matrix, on all its pages.
pub async fn shown_again(
    Press { site, visitor, run }: Press,
    mut view: MatrixQuery,
) -> Result<String> {
    let run = site.run(&run).await?;
    let matrix = view.prepare(&site, site.lab.ended_matrix(&run).await?).await?;
    let columns = columns_named(&run, &view.target)?;
    let (rows, _) = block_in_place(|| view.pick(&matrix, &columns))?;
    let cells = rows.iter().flat_map(|row| columns.iter().map(|column| (*row, *column)));
    again(&site, visitor, &matrix, cells.collect(), "Some tests").await
}

pub async fn test_again(Press { site, visitor, run }: Press, form: Test) -> Result<String> {
    let run = site.run(&run).await?;
    let (matrix, column) = (site.lab.ended_matrix(&run).await?, column_named(&run, &form.target)?);
    let is_it = |row: &usize| matrix.name(*row) == form.test && matrix.suite(*row) == form.suite;
    let cells = matrix.rows().filter(is_it).map(|row| (row, column)).collect();
    again(&site, visitor, &matrix, cells, "One test").await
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

pub async fn cancel(Press { site, run, .. }: Press, _: NoQuery) -> Result<String> {
    let id = site.run(&run).await?.id;
    site.lab.cancel(id).await?;
    Ok(links::run(id))
}

pub async fn pin(Press { site, run, .. }: Press, form: Pin) -> Result<String> {
    let id = site.run(&run).await?.id;
    site.lab.pin(id, form.note, time_of_day()).await?;
    Ok(links::run(id))
}

pub async fn unpin(Press { site, run, .. }: Press, _: NoQuery) -> Result<String> {
    let id = site.run(&run).await?.id;
    site.lab.store.unpin(id).await?;
    Ok(links::run(id))
}
