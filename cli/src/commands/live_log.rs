//! `farm log --follow`: one attempt's log, from its agent while it runs and then from the store.

use super::attempts::{self, log_output};
use super::results::columns_named;
use crate::args::{AttemptOptions, RunName};
use crate::client::{Client, Wanted};
use crate::exit::{Exit, Result};
use crate::terminal::{tell, unless_closed};
use farm_model::{AttemptId, LogPart};
use farm_proto::{Wire, v1};
use std::io::{self, Write};
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(250);

pub async fn follow(client: &Client, options: &AttemptOptions, raw: bool) -> Result {
    let run = client.run(options.run).await?;
    let columns = options.target.as_ref().map(|name| columns_named(&run, name)).transpose()?;
    let (test, columns) = (options.test.clone(), columns.unwrap_or_default());
    let mut request = v1::GetLiveLogRequest {
        run: run.id.0,
        test,
        columns: columns.clone().to_wire(),
        ..Default::default()
    };
    let (mut out, mut has_waited) = (log_output(raw), false);
    loop {
        let answer = client.answer(client.connection.runs().get_live_log(request.clone()).await)?;
        if let Some(LogPart { offset, data }) = Wire::from_wire(answer.part) {
            if std::mem::replace(&mut request.attempt, answer.attempt).is_none() {
                let attempt = AttemptId::from_wire(answer.attempt);
                tell(&format!("==> {}, attempt {attempt}: running <==", answer.device));
            }
            if offset > request.offset {
                tell(&format!("{} bytes are left out here", offset - request.offset));
            }
            request.offset = offset + data.len() as u64;
            if let Err(error) = out.write_all(&data).and_then(|()| io::stdout().flush()) {
                return Ok(unless_closed(Err(error)).map(|()| Exit::Success)?);
            }
        } else if request.attempt.is_none() {
            let wanted = Wanted { named: Some(&options.test), ..Wanted::default() };
            let results = client.results(run.clone(), wanted).await?.results;
            let has_run = results.iter().any(|r| columns.is_empty() || columns.contains(&r.column));
            if has_run || !answer.is_open {
                // By now, another run may be the latest.
                let options = AttemptOptions { run: RunName(Some(run.id)), ..options.clone() };
                return attempts::log(client, &options, raw).await;
            }
            if !std::mem::replace(&mut has_waited, true) {
                tell(&format!("waiting for {} to start", options.test));
            }
        } else if !answer.is_open {
            break;
        }
        tokio::time::sleep(PAUSE).await;
    }
    let mut rest = Rest { out, shown: request.offset };
    let copied = client.copy_log(run.id, Wire::from_wire(request.attempt), &mut rest).await;
    match unless_closed(copied) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => tell("the attempt was given up"),
        end => end?,
    }
    Ok(Exit::Success)
}

/// Passes over what has been shown already.
struct Rest {
    out: Box<dyn Write>,
    shown: u64,
}

impl Write for Rest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let old = self.shown.min(bytes.len() as u64);
        self.shown -= old;
        self.out.write_all(&bytes[old as usize..]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
