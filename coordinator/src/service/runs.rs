//! The service for submitting runs and reading their results.

use super::{Answer, Services, Sink, Stream, logs};
use crate::lab::access::{Action, Caller};
use crate::lab::{BisectRequest, Lab, LiveLog, LiveLogRequest, RunUpdate};
use crate::limits;
use crate::scheduler::ColumnId;
use crate::store::ResultQuery;
use farm_model::{AttemptId, BisectionStep, LeaseId, Role, Run, RunId, RunSpec};
use farm_proto::v1::{self, runs_server::Runs};
use farm_proto::{Wire, pages};
use std::time::Duration;
use tonic::{Request, Response, Status};

/// Pages stay well below the 4 MiB that gRPC clients accept by default.
const PAGE_BYTES: usize = 1 << 20;
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

fn rows(asked: u32, default: u32) -> u32 {
    if asked == 0 { default } else { asked.min(limits::ROWS) }
}

fn signed(spec: v1::RunSpec, caller: &Caller) -> RunSpec {
    let mut spec = RunSpec::from_wire(spec);
    spec.labels.submitter = caller.name();
    spec
}

async fn send_bisection(
    lab: Lab,
    request: BisectRequest,
    sink: Sink<v1::BisectUpdate>,
) -> Result<(), Status> {
    let (steps, mut taken) = tokio::sync::mpsc::unbounded_channel();
    let search = async { Ok(lab.bisect(request, move |step| drop(steps.send(step))).await) };
    let relay = async {
        while let Some(step) = taken.recv().await {
            sink.send(v1::BisectUpdate {
                step: BisectionStep::to_wire(step),
                culprits: Vec::new(),
            })
            .await?;
        }
        Ok::<_, Status>(())
    };
    let (culprits, ()) = tokio::try_join!(search, relay)?;
    sink.send(v1::BisectUpdate { step: None, culprits: culprits?.to_wire() }).await
}

async fn send_results(
    lab: Lab,
    run: Run,
    request: v1::GetResultsRequest,
    sink: Sink<v1::ResultPage>,
) -> Result<(), Status> {
    let unconfirmed = request.unconfirmed && run.is_open();
    let query = ResultQuery { brief: request.brief, unconfirmed };
    let mut annotator = match request.without_references {
        true => None,
        false => Some(lab.annotator(lab.matrices.current(&run).await?)),
    };
    for column in 0..run.columns.len() {
        let id = ColumnId { run: run.id, number: column as u32 };
        let previous =
            annotator.as_ref().and_then(|annotator| annotator.matrix.previous(column).cloned());
        let page = v1::ResultPage {
            results: Vec::new(),
            previous_run: previous.as_ref().map(|(run, _)| run.0),
            previous_target: previous.unwrap_or_default().1,
        };
        let mut all = lab.store.result_pages(id, query);
        let mut next = match &request.test {
            Some(test) => Some(lab.store.results_named(id, query, test).await?),
            None => all.next().await?,
        };
        while let Some(mut results) = next.take() {
            if let Some(annotator) = &mut annotator {
                results = annotator.annotate(results).await?;
            }
            for results in
                pages(results.into_iter().map(Wire::<v1::TestResult>::to_wire), PAGE_BYTES)
            {
                sink.send(v1::ResultPage { results, ..page.clone() }).await?;
            }
            if request.test.is_none() {
                next = all.next().await?;
            }
        }
    }
    Ok(())
}

async fn follow(lab: Lab, id: RunId, sink: Sink<v1::RunUpdate>) -> Result<(), Status> {
    let (mut endings, mut heard) = (lab.engine.endings.clone(), 0);
    loop {
        endings.mark_unchanged();
        let RunUpdate { progress, alerts, ended, trouble } = lab.update(id, heard).await?;
        heard += alerts.len();
        let is_last = ended.is_some();
        let (progress, alerts, ended) = (progress.to_wire(), alerts.to_wire(), ended.to_wire());
        sink.send(v1::RunUpdate { progress, alerts, ended, trouble }).await?;
        if is_last {
            return Ok(());
        }
        let _ = tokio::time::timeout(WATCH_INTERVAL, endings.changed()).await;
    }
}

#[tonic::async_trait]
impl Runs for Services {
    type PlanStream = Stream<v1::PlannedTests>;
    type WatchStream = Stream<v1::RunUpdate>;
    type GetResultsStream = Stream<v1::ResultPage>;
    type GetLogStream = Stream<v1::LogData>;
    type BisectStream = Stream<v1::BisectUpdate>;

    async fn submit(&self, request: Request<v1::RunSpec>) -> Answer<v1::Run> {
        let caller = self.check(&request, Action::Submit.role())?;
        let id = self.lab.submit(signed(request.into_inner(), &caller)).await?;
        Ok(Response::new(self.lab.run(Some(id)).await?.to_wire()))
    }

    async fn plan(&self, request: Request<v1::RunSpec>) -> Answer<Self::PlanStream> {
        let caller = self.check(&request, Role::Submitter)?;
        let columns = self.lab.dry_run(Wire::from_wire(request.into_inner())).await?;
        self.stream(caller, |_, sink| async move {
            for (column, estimate, tests) in columns {
                let (column, estimate_us) = (column.to_wire(), estimate.to_wire());
                sink.send(v1::PlannedTests { column, estimate_us, tests: Vec::new() }).await?;
                for tests in pages(tests.into_iter().map(Wire::<v1::TestSpec>::to_wire), PAGE_BYTES)
                {
                    sink.send(v1::PlannedTests { tests, ..Default::default() }).await?;
                }
            }
            Ok(())
        })
    }

    async fn bisect(&self, request: Request<v1::BisectRequest>) -> Answer<Self::BisectStream> {
        let caller = self.check(&request, Role::Submitter)?;
        let v1::BisectRequest { run, tests, good, bad } = request.into_inner();
        let spec = signed(run.unwrap_or_default(), &caller);
        self.stream(caller, |lab, sink| {
            send_bisection(lab, BisectRequest { spec, tests, good, bad }, sink)
        })
    }

    async fn import(&self, request: Request<v1::ImportRequest>) -> Answer<v1::ImportResponse> {
        let caller = self.check(&request, Role::Submitter)?;
        let v1::ImportRequest { target, files } = request.into_inner();
        let mut runs = Vec::new();
        for (id, is_new) in self.lab.import(target, Wire::from_wire(files), caller.name()).await? {
            let run = self.lab.run(Some(id)).await?.to_wire();
            runs.push(v1::import_response::Entry { run, is_new });
        }
        Ok(Response::new(v1::ImportResponse { runs }))
    }

    async fn cancel(&self, request: Request<v1::RunRequest>) -> Answer<v1::Run> {
        self.check(&request, Action::Cancel.role())?;
        let id = self.run(request.get_ref().run).await?.id;
        self.lab.cancel(id).await?;
        Ok(Response::new(self.lab.run(Some(id)).await?.to_wire()))
    }

    async fn watch(&self, request: Request<v1::RunRequest>) -> Answer<Self::WatchStream> {
        let caller = self.check(&request, Role::Viewer)?;
        let id = self.run(request.get_ref().run).await?.id;
        self.stream(caller, |lab, sink| follow(lab, id, sink))
    }

    async fn get_run(&self, request: Request<v1::RunRequest>) -> Answer<v1::Run> {
        self.check(&request, Role::Viewer)?;
        Ok(Response::new(self.run(request.get_ref().run).await?.to_wire()))
    }

    async fn get_spec(&self, request: Request<v1::RunRequest>) -> Answer<v1::RunSpec> {
        self.check(&request, Role::Viewer)?;
        let spec = self.lab.store.spec(self.run(request.get_ref().run).await?.id).await?;
        Ok(Response::new(spec.ok_or(Status::not_found("the run has no specification"))?.to_wire()))
    }

    async fn list_runs(
        &self,
        request: Request<v1::ListRunsRequest>,
    ) -> Answer<v1::ListRunsResponse> {
        let v1::ListRunsRequest { limit, only_open, tags } = self.admit(request, Role::Viewer)?;
        let (store, limit) = (&self.lab.store, rows(limit, 20));
        let mut runs = match tags.is_empty() || only_open {
            true => store.runs(limit, only_open).await?,
            false => store.runs_tagged(limit, &tags).await?,
        };
        runs.retain(|run| run.labels.has_tags(&tags));
        Ok(Response::new(v1::ListRunsResponse { runs: runs.to_wire() }))
    }

    async fn get_results(
        &self,
        request: Request<v1::GetResultsRequest>,
    ) -> Answer<Self::GetResultsStream> {
        let caller = self.check(&request, Role::Viewer)?;
        let run = self.run(request.get_ref().run).await?;
        self.stream(caller, |lab, sink| send_results(lab, run, request.into_inner(), sink))
    }

    async fn get_log(&self, request: Request<v1::GetLogRequest>) -> Answer<Self::GetLogStream> {
        let caller = self.check(&request, Role::Viewer)?;
        let run = self.run(request.get_ref().run).await?.id;
        let attempt = AttemptId::from_wire(request.get_ref().attempt);
        self.stream(caller, |lab, sink| logs::send(lab, run, attempt, sink))
    }

    async fn get_live_log(
        &self,
        request: Request<v1::GetLiveLogRequest>,
    ) -> Answer<v1::GetLiveLogResponse> {
        let v1::GetLiveLogRequest { run, test, columns, attempt, offset } =
            self.admit(request, Role::Viewer)?;
        let (run, attempt) = (self.run(run).await?.id, Wire::from_wire(attempt));
        let request = LiveLogRequest { run, test, columns, attempt, offset };
        let LiveLog { is_open, running } = self.lab.live_log(request).await?;
        let mut answer = v1::GetLiveLogResponse { is_open, ..Default::default() };
        if let Some((attempt, device, part)) = running {
            (answer.attempt, answer.device, answer.part) =
                (attempt.to_wire(), device.0, part.to_wire());
        }
        Ok(Response::new(answer))
    }

    async fn get_process(&self, request: Request<v1::GetProcessRequest>) -> Answer<v1::Process> {
        let v1::GetProcessRequest { run, lease, number } = self.admit(request, Role::Viewer)?;
        let process =
            self.lab.store.process(self.run(run).await?.id, LeaseId(lease), number).await?;
        let missing = Status::not_found("the agent never reported the end of that process");
        Ok(Response::new(process.ok_or(missing)?.to_wire()))
    }

    async fn get_history(
        &self,
        request: Request<v1::GetHistoryRequest>,
    ) -> Answer<v1::GetHistoryResponse> {
        let v1::GetHistoryRequest { test, limit } = self.admit(request, Role::Viewer)?;
        limits::check_test_name(&test).map_err(Status::invalid_argument)?;
        let entries = self.lab.store.history(&test, rows(limit, 50)).await?;
        Ok(Response::new(v1::GetHistoryResponse { entries: entries.to_wire() }))
    }

    async fn list_flaky(
        &self,
        request: Request<v1::ListFlakyRequest>,
    ) -> Answer<v1::ListFlakyResponse> {
        self.check(&request, Role::Viewer)?;
        let tests = self.lab.store.flaky(rows(request.get_ref().runs, 50)).await?;
        Ok(Response::new(v1::ListFlakyResponse { tests: tests.to_wire() }))
    }
}
