//! The service for submitting runs and reading their results.

use super::{Answer, Services, Sink, Stream};
use crate::limits;
use crate::scheduler::{ColumnId, Event};
use crate::store::Attempts;
use farm_model::{AttemptId, LeaseId, Role, TestResult, TestSpec};
use farm_proto::v1::{self, runs_server::Runs};
use farm_proto::{Wire, pages};
use tonic::{Request, Response, Status};

/// Pages stay well below the 4 MiB that gRPC clients accept by default.
const PAGE_BYTES: usize = 1 << 20;

fn rows(asked: u32, default: u32) -> u32 {
    if asked == 0 { default } else { asked.min(limits::ROWS) }
}

async fn send_results(results: Vec<TestResult>, sink: &Sink<v1::ResultPage>) -> Result<(), Status> {
    for results in pages(results.into_iter().map(Wire::<v1::TestResult>::to_wire), PAGE_BYTES) {
        sink.send(v1::ResultPage { results }).await?;
    }
    Ok(())
}

#[tonic::async_trait]
impl Runs for Services {
    type PlanStream = Stream<v1::PlannedTests>;
    type WatchStream = Stream<v1::RunUpdate>;
    type GetResultsStream = Stream<v1::ResultPage>;
    type GetLogStream = Stream<v1::LogData>;

    async fn submit(&self, request: Request<v1::RunSpec>) -> Answer<v1::Run> {
        self.access.check(&request, Role::Submitter)?;
        let id = self.start_run(Wire::from_wire(request.into_inner())).await?;
        Ok(Response::new(self.find_run(Some(id)).await?.to_wire()))
    }

    async fn plan(&self, request: Request<v1::RunSpec>) -> Answer<Self::PlanStream> {
        let caller = self.access.check(&request, Role::Submitter)?;
        let (plan, _) = self.draft(Wire::from_wire(request.into_inner())).await?;
        self.stream(caller, |_, sink| async move {
            for (column, planned) in plan.columns {
                let expectations =
                    farm_model::Expectations::for_target(&plan.spec.expectations, &column.target);
                let expectations = expectations.unwrap_or_default();
                let tests = planned.tests.into_iter().map(|test| TestSpec::clone(&test.spec));
                let tests = tests.filter(|test| !expectations.skips(&test.name, &test.group));
                sink.send(v1::PlannedTests { column: column.to_wire(), tests: Vec::new() }).await?;
                for tests in pages(tests.map(Wire::<v1::TestSpec>::to_wire), PAGE_BYTES) {
                    sink.send(v1::PlannedTests { column: None, tests }).await?;
                }
            }
            Ok(())
        })
    }

    async fn cancel(&self, request: Request<v1::RunRequest>) -> Answer<v1::Run> {
        self.access.check(&request, Role::Submitter)?;
        let id = self.requested_run(request.get_ref().run).await?.id;
        self.engine.call(move |core| core.handle(Event::Cancelled(id))).await?;
        Ok(Response::new(self.find_run(Some(id)).await?.to_wire()))
    }

    async fn watch(&self, request: Request<v1::RunRequest>) -> Answer<Self::WatchStream> {
        let caller = self.access.check(&request, Role::Viewer)?;
        let id = self.requested_run(request.get_ref().run).await?.id;
        self.stream(caller, |services, sink| services.follow(id, sink))
    }

    async fn get_run(&self, request: Request<v1::RunRequest>) -> Answer<v1::Run> {
        self.access.check(&request, Role::Viewer)?;
        Ok(Response::new(self.requested_run(request.get_ref().run).await?.to_wire()))
    }

    async fn get_spec(&self, request: Request<v1::RunRequest>) -> Answer<v1::RunSpec> {
        self.access.check(&request, Role::Viewer)?;
        let spec = self.store.spec(self.requested_run(request.get_ref().run).await?.id).await?;
        Ok(Response::new(spec.ok_or(Status::not_found("the run has no specification"))?.to_wire()))
    }

    async fn list_runs(
        &self,
        request: Request<v1::ListRunsRequest>,
    ) -> Answer<v1::ListRunsResponse> {
        self.access.check(&request, Role::Viewer)?;
        let v1::ListRunsRequest { limit, only_open } = request.into_inner();
        let runs = self.store.runs(rows(limit, 20), only_open).await?;
        Ok(Response::new(v1::ListRunsResponse { runs: runs.to_wire() }))
    }

    async fn get_results(
        &self,
        request: Request<v1::GetResultsRequest>,
    ) -> Answer<Self::GetResultsStream> {
        let caller = self.access.check(&request, Role::Viewer)?;
        let v1::GetResultsRequest { run, test, brief } = request.into_inner();
        let attempts = if brief { Attempts::Notable } else { Attempts::All };
        let run = self.requested_run(run).await?;
        self.stream(caller, |services, sink| async move {
            for (number, column) in (0..).zip(&run.columns) {
                let id = ColumnId { run: run.id, number };
                if let Some(test) = &test {
                    send_results(services.store.results_named(id, column, test).await?, &sink)
                        .await?;
                    continue;
                }
                let mut pages = services.store.result_pages(id, column, attempts);
                while let Some(results) = pages.next().await? {
                    send_results(results, &sink).await?;
                }
            }
            Ok(())
        })
    }

    async fn get_log(&self, request: Request<v1::GetLogRequest>) -> Answer<Self::GetLogStream> {
        let caller = self.access.check(&request, Role::Viewer)?;
        let run = self.requested_run(request.get_ref().run).await?.id;
        let attempt = AttemptId::from_wire(request.get_ref().attempt);
        self.stream(caller, |services, sink| services.send_log(run, attempt, sink))
    }

    async fn get_process(&self, request: Request<v1::GetProcessRequest>) -> Answer<v1::Process> {
        self.access.check(&request, Role::Viewer)?;
        let v1::GetProcessRequest { run, lease, number } = request.into_inner();
        let process =
            self.store.process(self.requested_run(run).await?.id, LeaseId(lease), number).await?;
        let missing = Status::not_found("the agent never reported the end of that process");
        Ok(Response::new(process.ok_or(missing)?.to_wire()))
    }

    async fn get_history(
        &self,
        request: Request<v1::GetHistoryRequest>,
    ) -> Answer<v1::GetHistoryResponse> {
        self.access.check(&request, Role::Viewer)?;
        let v1::GetHistoryRequest { test, limit } = request.into_inner();
        limits::check_test_name(&test).map_err(Status::invalid_argument)?;
        let entries = self.store.history(&test, rows(limit, 50)).await?;
        Ok(Response::new(v1::GetHistoryResponse { entries: entries.to_wire() }))
    }

    async fn list_flaky(
        &self,
        request: Request<v1::ListFlakyRequest>,
    ) -> Answer<v1::ListFlakyResponse> {
        self.access.check(&request, Role::Viewer)?;
        let tests = self.store.flaky(rows(request.get_ref().runs, 50)).await?;
        Ok(Response::new(v1::ListFlakyResponse { tests: tests.to_wire() }))
    }
}
