//! Times and measurements of two columns, for the tests whose figures may have worsened.

use crate::scheduler::ColumnId;
use crate::store::forms::{ResultDetail, json, word};
use crate::store::{Result, Row, Store, of_column};
use farm_model::from_micros;
use farm_results::TestResult;
use sqlx::Row as _;

/// Beyond this many, those that have slowed most are taken.
const MOST_PAIRS: i64 = 10_000;

impl Store {
    /// The earlier and the later result, without attempts, of the tests that have measurements or
    /// take half a second longer. A diff decides which of them matter.
    pub async fn figures(&self, before: ColumnId, after: ColumnId) -> Result<Vec<[TestResult; 2]>> {
        let query = of_column(
            "SELECT t.suite, t.name, t.weakened, \
             a.outcome AS outcome0, a.verdict AS verdict0, a.duration AS duration0, a.detail AS detail0, \
             b.outcome AS outcome1, b.verdict AS verdict1, b.duration AS duration1, b.detail AS detail1 \
             FROM results b CROSS JOIN results a CROSS JOIN tests t \
             WHERE b.run = $3 AND b.column_number = $4 AND b.part = '' \
             AND a.run = $1 AND a.column_number = $2 AND a.test = b.test AND a.part = '' \
             AND (b.duration >= 500000 OR b.detail LIKE '%\"measurements\":%') \
             AND (b.duration - a.duration >= 500000 OR b.detail LIKE '%\"measurements\":%') \
             AND t.id = b.test ORDER BY a.duration - b.duration, b.test LIMIT $5",
            before,
        );
        let query = query.bind(after.run.0).bind(i64::from(after.number)).bind(MOST_PAIRS);
        let side = |row: &Row, side: u8| {
            let detail: ResultDetail = json(row, &format!("detail{side}"))?;
            Result::Ok(TestResult {
                column: after.number as usize,
                suite: row.try_get("suite")?,
                name: row.try_get("name")?,
                weakened: row.try_get::<i64, _>("weakened")? != 0,
                outcome: word(row, &format!("outcome{side}"))?,
                verdict: word(row, &format!("verdict{side}"))?,
                duration: from_micros(row.try_get(&*format!("duration{side}"))?),
                measurements: detail.measurements,
                ..TestResult::default()
            })
        };
        let mut pairs: Vec<_> =
            self.read_all(query, |row| Ok([side(row, 0)?, side(row, 1)?])).await?;
        pairs.sort_by(|[a, _], [b, _]| (&a.suite, &a.name).cmp(&(&b.suite, &b.name)));
        Ok(pairs)
    }
}
