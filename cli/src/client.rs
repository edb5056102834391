//! The coordinator as commands see it, in the model's types.

use crate::args::RunName;
use crate::exit::{Failure, Result};
use farm_model::{AgentStatus, Attempt, AttemptId, Process, Run, RunId};
use farm_proto::{Connection, FarmUrl, Wire, describe, v1};
use farm_results::{Matrix, TestResult};
use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use tonic::{Code, Response, Status};

pub struct Client {
    pub connection: Connection,
    url: FarmUrl,
    link_failed: AtomicBool,
}

/// Which of a run's results to fetch. By default all, with their attempts and no references.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub named: Option<&'a str>,
    /// Without the attempts of plain passes, which no table shows.
    pub brief: bool,
    pub references: bool,
    /// Leaves out what waits for its retries in an open run.
    pub only_confirmed: bool,
}

/// Whether the link or the coordinator was lost, rather than the call refused.
pub fn is_transient(status: &Status) -> bool {
    status.source().is_some()
        || matches!(status.code(), Code::Unavailable | Code::Unknown | Code::Cancelled)
}

impl Client {
    pub fn new(url: &FarmUrl) -> Result<Self> {
        Ok(Self {
            connection: Connection::new(url).map_err(Failure::usage)?,
            url: url.clone(),
            link_failed: AtomicBool::new(false),
        })
    }

    /// Whether a call has failed for a transient reason since this was last asked.
    pub fn take_link_failure(&self) -> bool {
        self.link_failed.swap(false, Ordering::Relaxed)
    }

    pub fn failure(&self, status: Status) -> Failure {
        self.link_failed.fetch_or(is_transient(&status), Ordering::Relaxed);
        let cause = describe(&status);
        match status.code() {
            _ if status.source().is_some() => Failure::incomplete(format!(
                "cannot reach the coordinator at {}: {cause}",
                self.url
            )),
            Code::Unimplemented => Failure::incomplete(format!(
                "{} does not know this call; it is an older farm than this one, or no farm at all",
                self.url
            )),
            Code::InvalidArgument | Code::NotFound | Code::AlreadyExists | Code::OutOfRange => {
                Failure::usage(cause)
            }
            Code::Unauthenticated | Code::PermissionDenied => Failure::usage(cause),
            _ => Failure::incomplete(cause),
        }
    }

    /// A call's answer, or its failure in the user's terms.
    pub fn answer<T>(&self, answer: Result<Response<T>, Status>) -> Result<T> {
        answer.map(Response::into_inner).map_err(|status| self.failure(status))
    }

    pub async fn next<T>(&self, stream: &mut tonic::Streaming<T>) -> Result<Option<T>> {
        stream.message().await.map_err(|status| self.failure(status))
    }

    pub async fn agents(&self) -> Result<Vec<AgentStatus>> {
        let answer = self.connection.lab().list_agents(v1::ListAgentsRequest {}).await;
        Ok(Wire::from_wire(self.answer(answer)?.agents))
    }

    pub async fn run(&self, name: RunName) -> Result<Run> {
        self.answer(self.connection.runs().get_run(name.request()).await).map(Wire::from_wire)
    }

    pub async fn runs(&self, limit: u32, tags: BTreeMap<String, String>) -> Result<Vec<Run>> {
        let request = v1::ListRunsRequest { limit, only_open: false, tags: tags.clone() };
        let mut runs = self.list_runs(request).await?;
        // A coordinator of the first release knows no tags, and sends every run.
        runs.retain(|run| run.labels.has_tags(&tags));
        Ok(runs)
    }

    pub async fn open_runs(&self) -> Result<Vec<Run>> {
        self.list_runs(v1::ListRunsRequest {
            limit: u32::MAX,
            only_open: true,
            ..Default::default()
        })
        .await
    }

    async fn list_runs(&self, request: v1::ListRunsRequest) -> Result<Vec<Run>> {
        let answer = self.connection.runs().list_runs(request).await;
        Ok(Wire::from_wire(self.answer(answer)?.runs))
    }

    pub async fn cancel(&self, name: RunName) -> Result<Run> {
        self.answer(self.connection.runs().cancel(name.request()).await).map(Wire::from_wire)
    }

    pub async fn matrix(&self, name: RunName, wanted: Wanted<'_>) -> Result<Matrix> {
        self.results(self.run(name).await?, wanted).await
    }

    pub async fn results(&self, run: Run, wanted: Wanted<'_>) -> Result<Matrix> {
        let request = v1::GetResultsRequest {
            run: run.id.0,
            test: wanted.named.map(Into::into),
            brief: wanted.brief,
            unconfirmed: !wanted.only_confirmed,
            without_references: !wanted.references,
        };
        let mut pages = self.answer(self.connection.runs().get_results(request).await)?;
        let (mut results, mut previous) = (Vec::<TestResult>::new(), BTreeMap::new());
        while let Some(page) = self.next(&mut pages).await? {
            let column = page.results.first().map(|result| result.column as usize);
            previous.extend(
                column.zip(page.previous_run.map(|run| (RunId(run), page.previous_target))),
            );
            results.extend(page.results.into_iter().map(TestResult::from_wire));
        }
        previous.retain(|column, _| *column < run.columns.len());
        let mut matrix = Matrix::new(run, results);
        previous.into_iter().for_each(|(column, previous)| matrix.set_previous(column, previous));
        Ok(matrix)
    }

    /// None if the agent was lost before the process ended.
    pub async fn process(&self, run: RunId, attempt: &Attempt) -> Result<Option<Process>> {
        let request = v1::GetProcessRequest {
            run: run.0,
            lease: attempt.id.lease.0,
            number: attempt.process,
        };
        match self.connection.runs().get_process(request).await {
            Err(status) if status.code() == Code::NotFound => Ok(None),
            answer => self.answer(answer).map(|process| Some(Wire::from_wire(process))),
        }
    }

    /// Writes the process's own bytes.
    pub async fn copy_log(
        &self,
        run: RunId,
        attempt: AttemptId,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let lost = |status| io::Error::other(self.failure(status).message);
        let request = v1::GetLogRequest { run: run.0, attempt: attempt.to_wire() };
        let mut chunks = self.connection.runs().get_log(request).await.map_err(lost)?.into_inner();
        let mut decoder = zstd::stream::write::Decoder::new(out)?;
        loop {
            match chunks.message().await {
                Ok(Some(chunk)) => decoder.write_all(&chunk.data)?,
                Ok(None) => return decoder.flush(),
                Err(status) if status.code() == Code::NotFound => {
                    return Err(io::Error::new(io::ErrorKind::NotFound, describe(&status)));
                }
                Err(status) => return Err(lost(status)),
            }
        }
    }
}
